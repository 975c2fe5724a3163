//! A mail server that accepts every message and keeps none.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

/// Starts the server and returns its URL. It serves until the process ends.
pub async fn start() -> io::Result<String> {
    let (listener, address) = super::listen_on_loopback().await?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(converse(socket));
        }
    });
    Ok(format!("smtp://{address}"))
}

async fn converse(mut socket: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = socket.split();
    let mut lines = BufReader::new(reader).lines();
    writer.write_all(b"220 ready\r\n").await?;
    while let Some(command) = lines.next_line().await? {
        match command.as_str() {
            "QUIT" => return writer.write_all(b"221 bye\r\n").await,
            "DATA" => {
                writer.write_all(b"354 go on\r\n").await?;
                while lines.next_line().await?.is_some_and(|line| line != ".") {}
            }
            _ => {}
        }
        writer.write_all(b"250 ok\r\n").await?;
    }
    Ok(())
}
