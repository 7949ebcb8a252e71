//! The opening of a WebSocket to an upstream.
//!
//! tungstenite keeps whatever it reads past the response's head, and does not give it back. So it
//! is shown the head alone, and frames that came with it stay in the stream.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::error::UrlError;
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::{MaybeTlsStream, client_async};

/// The socket's own reads are larger than this buffer, and so bypass it once it is empty.
pub type Stream = BufReader<MaybeTlsStream<TcpStream>>;

/// A stream whose reads end at each blank line.
struct Head<'a>(&'a mut Stream);

pub async fn open(request: Request, tls: ClientConfig) -> Result<Stream, Error> {
    let uri = request.uri();
    let host = uri.host().ok_or(Error::Url(UrlError::NoHostName))?.trim_matches(['[', ']']);
    let is_secure = uri.scheme_str() == Some("wss");
    let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    let tcp = TcpStream::connect((host, port)).await?;
    tcp.set_nodelay(true)?;
    let mut stream = BufReader::new(match is_secure {
        true => {
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            MaybeTlsStream::Rustls(TlsConnector::from(Arc::new(tls)).connect(name, tcp).await?)
        }
        false => MaybeTlsStream::Plain(tcp),
    });
    client_async(request, Head(&mut stream)).await?;
    Ok(stream)
}

impl AsyncRead for Head<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let bytes = ready!(Pin::new(&mut *self.0).poll_fill_buf(context))?;
        // A read stops before a blank line, and the next one takes only that line.
        let is_stop = |at: &usize| *at < 2 || matches!(bytes.get(at + 1), Some(b'\r' | b'\n'));
        let stop = memchr::memchr_iter(b'\n', bytes).find(is_stop);
        let length = stop.map_or(bytes.len(), |at| at + 1).min(buffer.remaining());
        buffer.put_slice(&bytes[..length]);
        Pin::new(&mut *self.0).consume(length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Head<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_shutdown(context)
    }
}
