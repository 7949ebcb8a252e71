//! How a process under `fillgate run` learns its endpoint, when an MCP host has passed on no
//! environment and the state folder is hidden. It gets only what `CDP_URL` would have given it.

#[cfg(target_os = "linux")]
use {super::Channel, crate::os::unix::family};

/// Tells each descendant that asks, until this is dropped.
pub async fn offer(endpoint: &str) -> std::convert::Infallible {
    #[cfg(target_os = "linux")]
    match family::Listener::bind() {
        Err(error) => {
            tracing::warn!("`fillgate mcp` will need CDP_URL to find this proxy: {error}")
        }
        Ok(listener) => loop {
            match listener.accept().await {
                Ok(pipe) => drop(Channel::new(pipe).send(&endpoint).await),
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        },
    }
    let _ = endpoint;
    std::future::pending().await
}

/// Returns the endpoint of the `fillgate run` that this process is under, if there is one.
pub async fn endpoint() -> Option<String> {
    #[cfg(target_os = "linux")]
    return Channel::new(family::connect()?).receive().await.ok();
    #[cfg(not(target_os = "linux"))]
    None
}
