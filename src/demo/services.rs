//! The warehouse that the script calls, and the app that the forward feeds.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

/// Both services serve until the process ends.
pub struct Services {
    pub warehouse_url: String,
    pub app_url: String,
    condition: Arc<Condition>,
}

#[derive(Default)]
struct Condition {
    has_renamed_zip: AtomicBool,
    is_app_down: AtomicBool,
    shipments: AtomicU64,
}

type Reply = (StatusCode, Json<Value>);

impl Services {
    pub async fn start() -> io::Result<Self> {
        let condition = Arc::<Condition>::default();
        let serve = async |path, handler| {
            let (listener, address) = super::listen_on_loopback().await?;
            let router = Router::new().route(path, handler);
            tokio::spawn(axum::serve(listener, router.with_state(condition.clone())).into_future());
            io::Result::Ok(format!("http://{address}"))
        };
        Ok(Self {
            warehouse_url: serve("/shipments", post(ship)).await?,
            app_url: serve("/webhooks", post(receive)).await? + "/webhooks",
            condition,
        })
    }

    /// Makes the warehouse require `postal_code` in place of `zip` from now on.
    pub fn rename_zip(&self) {
        self.condition.has_renamed_zip.store(true, Relaxed);
    }

    pub fn set_app_down(&self, is_down: bool) {
        self.condition.is_app_down.store(is_down, Relaxed);
    }
}

async fn ship(State(condition): State<Arc<Condition>>, Json(shipment): Json<Value>) -> Reply {
    if condition.has_renamed_zip.load(Relaxed) && !shipment["to"]["postal_code"].is_string() {
        let error = json!({ "error": "zip is now called postal_code" });
        return (StatusCode::UNPROCESSABLE_ENTITY, Json(error));
    }
    let number = 70_001 + condition.shipments.fetch_add(1, Relaxed);
    let label = json!({ "tracking": format!("PKG-{number}") });
    (StatusCode::CREATED, Json(label))
}

async fn receive(State(condition): State<Arc<Condition>>) -> Reply {
    if condition.is_app_down.load(Relaxed) {
        let error = json!({ "error": "the database is being restored" });
        return (StatusCode::SERVICE_UNAVAILABLE, Json(error));
    }
    (StatusCode::OK, Json(json!({ "received": true })))
}
