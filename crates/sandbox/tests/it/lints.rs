//! Uses everything that `clippy.toml` disallows. Clippy fails here if it no longer notices one.

#![allow(dead_code)]

use rquickjs::class::JsClass;
use rquickjs::{ArrayBuffer, Constructor, Ctx, Function, Module, Object, Promise, TypedArray};

macro_rules! expect_each {
    ($lint:path: $($expression:expr;)*) => {
        $(#[expect($lint)] let _ = $expression;)*
    };
}

fn methods<'js, C: JsClass<'js>>(ctx: Ctx<'js>, prototype: Object<'js>) {
    expect_each! { clippy::disallowed_methods:
        Function::new(ctx.clone(), || ());
        Constructor::new_class::<C, _, _>(ctx.clone(), || ());
        Constructor::new_prototype(&ctx, prototype, || ());
        ArrayBuffer::new(ctx.clone(), [0u8]);
        ArrayBuffer::from_source(ctx.clone(), vec![0u8]);
        ArrayBuffer::from_source_immutable(ctx.clone(), vec![0u8]);
        ArrayBuffer::from_source_shared(ctx.clone(), vec![0u8]);
        TypedArray::<u8>::new(ctx.clone(), [0u8]);
        ctx.store_userdata(0u8);
        ctx.drain_jobs();
        Promise::finish::<()>;
        rquickjs::promise::MaybePromise::finish::<()>;
        ctx.remove_userdata::<u8>();
        Module::load;
    }
}

fn types<'js, C: JsClass<'js>>() {
    expect_each! { clippy::disallowed_types:
        None::<rquickjs::Class<'js, C>>;
        None::<rquickjs::Iterable<()>>;
        None::<rquickjs::function::Func<(), ()>>;
        None::<rquickjs::object::Accessor<(), ()>>;
        None::<rquickjs::proxy::ProxyHandler>;
        None::<rquickjs::Persistent<()>>;
    }
}
