//! One call to an etcd that runs. kubeadm puts no etcdctl on a node, and k3s has none at all.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Uri};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::live;
use crate::repair::node_info::Credentials;

type Outcome<T> = Result<T, Box<dyn Error>>;

const TO_CONNECT: Duration = Duration::from_secs(2);
const TO_ANSWER: Duration = Duration::from_secs(3);
/// A byte that says whether the message is compressed, and four of length.
const PREFIX: usize = 5;

/// The answer's message.
pub(super) fn call(
    endpoint: &str,
    credentials: &Credentials,
    method: &str,
    message: &[u8],
) -> Outcome<Vec<u8>> {
    let uri: Uri = format!("{}/etcdserverpb.{method}", endpoint.trim_end_matches('/')).parse()?;
    let host = uri
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .to_owned();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        let dial = TcpStream::connect((&*host, uri.port_u16().unwrap_or(2379)));
        let socket = timeout(TO_CONNECT, dial)
            .await
            .map_err(|_| "it does not answer")??;
        let talk = async {
            if uri.scheme_str() == Some("http") {
                return exchange(socket, &uri, message).await;
            }
            let config =
                live::tls_client(&credentials.ca, &credentials.certificate, &credentials.key);
            let mut config = config.ok_or("TLS cannot be set up")?;
            config.alpn_protocols = vec![b"h2".to_vec()];
            let stream = TlsConnector::from(std::sync::Arc::new(config))
                .connect(host.clone().try_into()?, socket);
            exchange(stream.await?, &uri, message).await
        };
        timeout(TO_ANSWER, talk)
            .await
            .map_err(|_| "it gives no answer in time")?
    });
    // A name's lookup that hangs must not hold up the repair.
    runtime.shutdown_background();
    outcome
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    uri: &Uri,
    message: &[u8],
) -> Outcome<Vec<u8>> {
    let (client, connection) = h2::client::handshake(stream).await?;
    tokio::spawn(connection);
    let request = Request::post(uri)
        .header("content-type", "application/grpc")
        .header("te", "trailers");
    let (response, mut body) = client
        .ready()
        .await?
        .send_request(request.body(())?, false)?;
    let length = u32::try_from(message.len())?.to_be_bytes();
    body.send_data(Bytes::from([&[0], &length[..], message].concat()), true)?;

    let (head, mut body) = response.await?.into_parts();
    let mut answer = Vec::new();
    while let Some(chunk) = body.data().await {
        answer.extend(chunk?);
    }
    // A refusal has no body, and its status is then in the head.
    let status = body.trailers().await?.unwrap_or(head.headers);
    if status.get("grpc-status").is_some_and(|code| code == "0") && answer.len() >= PREFIX {
        return Ok(answer.split_off(PREFIX));
    }
    let said = status
        .get("grpc-message")
        .and_then(|text| text.to_str().ok());
    Err(said.unwrap_or("what answers there is no etcd").into())
}

#[cfg(test)]
mod tests {
    use http::{HeaderMap, Response};

    use super::*;

    /// A server on loopback that gives one call this status, and sends its message back.
    fn answer_with(status: &'static str) -> Outcome<Vec<u8>> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let serve = async move {
            let (socket, _) = listener.accept().unwrap();
            socket.set_nonblocking(true).unwrap();
            let mut server = h2::server::handshake(TcpStream::from_std(socket).unwrap())
                .await
                .unwrap();
            let (request, mut respond) = server.accept().await.unwrap().unwrap();
            assert_eq!(request.uri().path(), "/etcdserverpb.KV/Range");
            tokio::spawn(async move {
                let message = request.into_body().data().await.unwrap().unwrap();
                let mut body = respond.send_response(Response::new(()), false).unwrap();
                body.send_data(message, false).unwrap();
                let mut trailers = HeaderMap::new();
                trailers.insert("grpc-status", status.parse().unwrap());
                trailers.insert("grpc-message", "no leader".parse().unwrap());
                body.send_trailers(trailers).unwrap();
            });
            server.accept().await;
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        std::thread::spawn(move || runtime.block_on(serve));
        call(&endpoint, &Credentials::default(), "KV/Range", b"key")
    }

    #[test]
    fn an_answer_is_its_message_and_a_refusal_its_reason() {
        assert_eq!(answer_with("0").unwrap(), b"key");
        assert_eq!(answer_with("14").unwrap_err().to_string(), "no leader");
    }
}
