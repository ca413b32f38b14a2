//! Connections between processes of one user, addressed by a path in a private directory.

pub use super::os::socket::*;

#[cfg(test)]
mod tests {
    use std::io::Write;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_large_last_message_arrives_whole_before_the_end() {
        let dir = tempfile::tempdir().unwrap();
        let address = dir.path().join("a.sock");
        let listener = Listener::bind(&address).unwrap();
        let message = "é\r\n\0".repeat(200_000);
        let serve =
            async { listener.accept().await.unwrap().write_all(message.as_bytes()).await.unwrap() };
        let mut received = String::new();
        let receive = async {
            connect(&name_for_plugins(&address)).await?.read_to_string(&mut received).await
        };
        tokio::join!(serve, receive).1.unwrap();
        assert!(received == message);
    }

    /// A sender connects while it holds a lock for which the listener's only thread may be waiting.
    #[tokio::test]
    async fn clients_that_came_and_went_while_the_listener_was_busy_are_all_heard() {
        let dir = tempfile::tempdir().unwrap();
        let address = dir.path().join("a.sock");
        let listener = Listener::bind(&address).unwrap();
        for number in 0..40 {
            connect_blocking(&address).unwrap().write_all(&[number]).unwrap();
        }
        let mut heard = Vec::new();
        for _ in 0..40 {
            listener.accept().await.unwrap().read_to_end(&mut heard).await.unwrap();
        }
        assert_eq!(heard, Vec::from_iter(0..40));
    }

    #[tokio::test]
    async fn an_address_has_one_listener() {
        let dir = tempfile::tempdir().unwrap();
        let address = dir.path().join("a.sock");
        let _first = Listener::bind(&address).unwrap();
        assert!(Listener::bind(&address).is_err());
    }

    #[tokio::test]
    async fn an_address_refuses_while_it_has_no_listener() {
        let dir = tempfile::tempdir().unwrap();
        let address = dir.path().join("a.sock");
        assert!(connect(&address).await.is_err());
        drop(Listener::bind(&address).unwrap());
        // A child that another test has just forked may hold a Unix socket for a moment.
        assert!(cfg!(unix) || connect(&address).await.is_err());
    }
}
