//! `rehook init`

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use console::Style;

use crate::context::Context;
use crate::failure::Result;
use crate::folder::state::{cannot, random_token};
use crate::folder::{manifest, variables};
use crate::output::say;
use crate::output::table::{Cell, Table};

struct Template {
    path: &'static str,
    text: String,
    mode: u32,
    /// Whether the file makes sense only beside the sample `rehook.toml`.
    is_sample: bool,
    /// What a file that is already there must hold, and the advice if it does not.
    needs: Option<(&'static str, &'static str)>,
}

impl Template {
    fn new(path: &'static str, text: &str) -> Self {
        Self {
            path,
            text: text.to_owned(),
            mode: 0o666,
            is_sample: false,
            needs: None,
        }
    }
}

fn templates() -> [Template; 6] {
    let secret = format!(
        "# Replace it with your Shopify app's client secret before real deliveries arrive.\nSHOPIFY_SECRET={}\n",
        random_token()
    );
    [
        Template::new(manifest::FILE, include_str!("templates/rehook.toml")),
        Template {
            mode: 0o600,
            is_sample: true,
            needs: Some(("SHOPIFY_SECRET", "add a line SHOPIFY_SECRET=… to it")),
            ..Template::new(variables::FILE, &secret)
        },
        Template {
            needs: Some((".env", "add .env to it, to keep your secrets out of git")),
            ..Template::new(".gitignore", ".env\n.rehook/\n")
        },
        Template {
            is_sample: true,
            ..Template::new("hooks/orders.ts", include_str!("templates/orders.ts"))
        },
        Template::new("rehook.d.ts", rehook_sandbox::TYPE_DECLARATIONS),
        Template::new("tsconfig.json", include_str!("templates/tsconfig.json")),
    ]
}

pub fn run(context: &Context) -> Result {
    let folder = context.folder.path();
    let is_new = !folder.join(manifest::FILE).exists();
    let mut table = Table::indented();
    for template in templates() {
        if template.is_sample && !is_new {
            continue;
        }
        let path = folder.join(template.path);
        let is_created = create(&path, &template).map_err(|e| cannot("write", &path, &e))?;
        let lacks = |text| !fs::read_to_string(&path).is_ok_and(|all| all.contains(text));
        let advice = template.needs.filter(|(text, _)| lacks(*text));
        let advice = advice.map_or("", |(_, advice)| advice);
        let state = match is_created {
            true => Cell::styled("created", Style::new().green()),
            false => Cell::dim("kept"),
        };
        let advice = Cell::styled(advice, Style::new().yellow());
        table.row([state, Cell::new(template.path), advice]);
    }
    table.print();
    if is_new {
        say!("\nStart the server:\n  {}", context.command(["serve"]));
        let trigger = context.command(["trigger", "shop", "orders/create"]);
        say!("Then, in another terminal:\n  {trigger}");
    }
    Ok(())
}

/// Tells whether the file is new. One that exists is left as it is.
fn create(path: &Path, template: &Template) -> io::Result<bool> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(template.mode);
    match options.open(path) {
        Ok(mut file) => file.write_all(template.text.as_bytes()).map(|()| true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}
