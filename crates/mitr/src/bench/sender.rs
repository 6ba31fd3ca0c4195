//! One call a request, or many on one stream.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures_util::StreamExt;
use mitr_client::Client;
use mitr_client::api::{DecideEvent, DecideRequest, DecideResponse};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::UnboundedReceiverStream;

type Waiting = Rc<RefCell<HashMap<String, oneshot::Sender<DecideEvent>>>>;

pub enum Sender {
    Unary(Client),
    Stream(mpsc::UnboundedSender<DecideRequest>, Waiting),
}

impl Sender {
    pub async fn stream(client: &Client) -> anyhow::Result<Sender> {
        let ((calls, queue), waiting) = (mpsc::unbounded_channel(), Waiting::default());
        let (mut events, answered) =
            (client.decide_stream(UnboundedReceiverStream::new(queue)).await?, waiting.clone());
        tokio::task::spawn_local(async move {
            while let Some(Ok(event)) = events.next().await {
                if let Some(reply) = answered.borrow_mut().remove(&event.id) {
                    let _ = reply.send(event);
                }
            }
            answered.borrow_mut().clear();
        });
        Ok(Sender::Stream(calls, waiting))
    }

    /// The error is its code.
    pub async fn decide(&self, call: DecideRequest) -> Result<DecideResponse, String> {
        let (calls, waiting) = match self {
            Sender::Unary(client) => return client.decide(call).await.map_err(|error| error.code),
            Sender::Stream(calls, waiting) => (calls, waiting),
        };
        let (reply, answer) = oneshot::channel();
        // The stream's reader holds the other count for as long as the stream lasts.
        if Rc::strong_count(waiting) > 1 {
            waiting.borrow_mut().insert(call.id.clone(), reply);
            let _ = calls.send(call);
        } else {
            drop(reply);
        }
        let event = answer.await.map_err(|_| "unreachable")?;
        event.decision.ok_or_else(|| event.error.unwrap_or_default().code)
    }
}
