//! The demo's shop, on a loopback port of its own.

use std::net::Ipv4Addr;

use anyhow::Result;
use axum::Router;
use axum::response::Html;
use axum::routing::{get, post};
use tokio::net::TcpListener;

pub const WELCOME: &str = "signed in with the right password";

pub struct Site {
    pub origin: String,
}

impl Site {
    pub async fn start(host: &str, password: &str) -> Result<Self> {
        let password = password.to_owned();
        let sign_in = async move |form: String| {
            let mut members = url::form_urlencoded::parse(form.as_bytes());
            if members.any(|(_, value)| value == password) { WELCOME } else { "wrong password" }
        };
        let routes = Router::new()
            .route("/", get(Html(include_str!("shop.html"))))
            .route("/sign-in", post(sign_in));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let origin = format!("http://{host}:{}", listener.local_addr()?.port());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { origin })
    }
}
