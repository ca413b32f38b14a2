//! JSON messages between processes: one a line, or one a WebSocket frame.

use std::io;
use std::path::Path;

use futures_util::{Stream, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Bytes, Message};

use super::socket;

/// The size limit of one message, which bounds our memory whatever the other side sends.
pub const MAX_MESSAGE: usize = 64 << 20;

/// Reads one line, or returns `None` at the end of the stream. A line that the end cut short is
/// dropped.
pub async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.take(MAX_MESSAGE as u64).read_until(b'\n', &mut line).await?;
    if line.len() == MAX_MESSAGE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok((line.pop() == Some(b'\n')).then_some(line))
}

/// Reads one line, and parses it as JSON.
pub async fn receive<T: DeserializeOwned>(
    reader: &mut (impl AsyncBufRead + Unpin),
) -> io::Result<T> {
    let line = read_line(reader).await?.ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(serde_json::from_slice(&line)?)
}

/// Writes a message as one line of JSON.
pub async fn send(
    writer: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    writer.write_all(&line).await?;
    writer.flush().await
}

/// A WebSocket over a Unix socket.
pub type WebSocket = tokio_tungstenite::WebSocketStream<socket::UnixSocket>;

/// Opens a WebSocket over the Unix socket at `address`.
pub async fn websocket(address: &Path) -> io::Result<WebSocket> {
    let stream = socket::connect_unix_socket(address).await?;
    let config = WebSocketConfig::default()
        .read_buffer_size(8 << 10)
        .max_message_size(Some(MAX_MESSAGE))
        .max_frame_size(Some(MAX_MESSAGE));
    let handshake =
        tokio_tungstenite::client_async_with_config("ws://localhost/", stream, Some(config)).await;
    Ok(handshake.map_err(io::Error::other)?.0)
}

/// Reads the next text frame, or returns `None` at the end of the stream.
pub async fn read_frame(
    frames: &mut (impl Stream<Item = tungstenite::Result<Message>> + Unpin),
) -> io::Result<Option<Bytes>> {
    loop {
        match frames.next().await {
            Some(Ok(frame)) if frame.is_text() => return Ok(Some(frame.into_data())),
            Some(Ok(_)) => {}
            Some(Err(tungstenite::Error::Capacity(_))) => {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            Some(Err(error)) => return Err(io::Error::other(error)),
            None => return Ok(None),
        }
    }
}
