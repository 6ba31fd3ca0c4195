//! Calls that are in flight together share one `DecideStream`, which costs both sides less than a request each.
//!
//! Whatever the stream cannot answer is sent again as a request of its own. That is safe, since one id is one decision.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::api::{DecideEvent, DecideRequest, DecideResponse};
use crate::{Error, ErrorKind};

/// So many calls in flight at once open a stream.
const CALLS_MIN: usize = 4;
/// A node decides so many of one stream's calls at once. More would wait unseen.
const CALLS_MAX: usize = 512;
/// A larger call would hold up the others, or end the stream by passing a limit.
const CALL_BYTES_MAX: usize = 16 << 10;
/// A stream is closed after so long without a call, and after any end none is opened for as long.
const IDLE: Duration = Duration::from_secs(1);

/// One caller's calls at one node.
#[derive(Default)]
pub(crate) struct Together(Mutex<State>);

#[derive(Default)]
struct State {
    in_flight: usize,
    /// A task opens, reads or has just closed the stream.
    is_driven: bool,
    open: Option<Open>,
}

struct Open {
    calls: mpsc::UnboundedSender<DecideRequest>,
    /// An id stays until it is answered, even if its caller has left, so that no later call takes that answer.
    waiting: HashMap<String, oneshot::Sender<DecideEvent>>,
}

/// Undoes a change of the state when it is dropped, as its future may be at any point.
struct Undo<'a>(&'a Together, fn(&mut State));

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        self.1(&mut self.0.0.lock());
    }
}

impl Together {
    /// `open` makes the stream, when one is due. `alone` sends the call as a request.
    pub async fn decide<O, E>(
        self: &Arc<Together>,
        call: &DecideRequest,
        open: impl FnOnce(BoxStream<'static, DecideRequest>) -> O,
        alone: impl Future<Output = Result<DecideResponse, Error>>,
    ) -> Result<DecideResponse, Error>
    where
        O: Future<Output = Result<E, Error>> + Send + 'static,
        E: Stream<Item = Result<DecideEvent, Error>> + Send + Unpin + 'static,
    {
        let (answer, is_due) = {
            let mut state = self.0.lock();
            state.in_flight += 1;
            let is_due = state.in_flight >= CALLS_MIN && !std::mem::replace(&mut state.is_driven, true);
            (state.open.as_mut().and_then(|open| open.send(call)), is_due)
        };
        let _counted = Undo(self, |state| state.in_flight -= 1);
        if is_due {
            let (calls, mut queue) = mpsc::unbounded_channel();
            let events = open(stream::poll_fn(move |context| queue.poll_recv(context)).boxed());
            tokio::spawn(self.clone().drive(calls, events));
        }
        if let Some(answer) = answer
            && let Some(answer) = answer.await.ok().and_then(outcome)
        {
            return answer;
        }
        alone.await
    }

    async fn drive<E>(
        self: Arc<Together>,
        calls: mpsc::UnboundedSender<DecideRequest>,
        events: impl Future<Output = Result<E, Error>>,
    ) where
        E: Stream<Item = Result<DecideEvent, Error>> + Unpin,
    {
        let _driven = Undo(&self, |state| (state.is_driven, state.open) = (false, None));
        // No call waits for the stream to open: a proxy on the way may never let it.
        if let Ok(Ok(events)) = timeout(IDLE, events).await {
            self.0.lock().open = Some(Open { calls, waiting: HashMap::new() });
            self.read(events).await;
            self.0.lock().open = None;
        }
        sleep(IDLE).await;
    }

    async fn read(&self, mut events: impl Stream<Item = Result<DecideEvent, Error>> + Unpin) {
        loop {
            let event = timeout(IDLE, events.next()).await;
            let mut state = self.0.lock();
            let Some(Open { waiting, .. }) = &mut state.open else { return };
            match event {
                Ok(Some(Ok(event))) => {
                    if let Some(reply) = waiting.remove(&event.id) {
                        let _ = reply.send(event);
                    }
                }
                Err(_) if waiting.values().any(|reply| !reply.is_closed()) => {}
                _ => return state.open = None,
            }
        }
    }
}

impl Open {
    fn send(&mut self, call: &DecideRequest) -> Option<oneshot::Receiver<DecideEvent>> {
        let fits = self.waiting.len() < CALLS_MAX && call.encoded_len() <= CALL_BYTES_MAX;
        let Entry::Vacant(place) = fits.then(|| self.waiting.entry(call.id.clone()))? else { return None };
        self.calls.send(call.clone()).ok()?;
        let (reply, answer) = oneshot::channel();
        place.insert(reply);
        Some(answer)
    }
}

/// Release 0.1 gives no status with an error.
fn outcome(
    DecideEvent { decision, error, status, .. }: DecideEvent,
) -> Option<Result<DecideResponse, Error>> {
    match error {
        None => decision.map(Ok),
        Some(error) => Some(Err(ErrorKind::of_http_status(status?)?.error(&error.code, error.message))),
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures_util::FutureExt;
    use tokio::task::{JoinHandle, yield_now};

    use super::*;
    use crate::api;

    const ALONE: u64 = 1;
    const STREAMED: u64 = 2;

    /// An open stream, with the test in the node's place.
    struct Node {
        together: Arc<Together>,
        calls: BoxStream<'static, DecideRequest>,
        events: mpsc::UnboundedSender<Result<DecideEvent, Error>>,
    }

    type Events = BoxStream<'static, Result<DecideEvent, Error>>;

    fn call(id: &str, args: &str) -> DecideRequest {
        DecideRequest { id: id.into(), args: args.into(), ..Default::default() }
    }

    fn decision(seq: u64) -> DecideResponse {
        DecideResponse { seq, ..Default::default() }
    }

    impl Node {
        async fn open() -> Node {
            let (together, (events, mut unread)) = (Arc::<Together>::default(), mpsc::unbounded_channel());
            let mut answers: Option<Events> = Some(stream::poll_fn(move |it| unread.poll_recv(it)).boxed());
            let (mut calls, first) = (None, call("first", ""));
            together.0.lock().in_flight = CALLS_MIN - 1;
            let open = |sent| {
                calls = Some(sent);
                ready(Ok(answers.take().unwrap()))
            };
            assert!(together.decide(&first, open, pending()).now_or_never().is_none());
            yield_now().await;
            Node { together, calls: calls.unwrap(), events }
        }

        /// Gives the `seq` that it was answered with.
        async fn ask(&self, call: DecideRequest) -> JoinHandle<Result<u64, Error>> {
            let together = self.together.clone();
            let asked = tokio::spawn(async move {
                let open = |_| pending::<Result<Events, Error>>();
                Ok(together.decide(&call, open, ready(Ok(decision(ALONE)))).await?.seq)
            });
            yield_now().await;
            asked
        }

        fn answer(&self, id: &str, event: DecideEvent) {
            self.events.send(Ok(DecideEvent { id: id.into(), ..event })).unwrap();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn each_call_gets_its_own_answer_and_an_error_keeps_its_kind() {
        let node = Node::open().await;
        let (a, b, c) =
            (node.ask(call("a", "")).await, node.ask(call("b", "")).await, node.ask(call("c", "")).await);
        let error = Some(api::Error { code: "id_reused".into(), message: "why".into() });
        node.answer("c", DecideEvent { error: error.clone(), ..Default::default() });
        node.answer("b", DecideEvent { error, status: Some(409), ..Default::default() });
        node.answer("a", DecideEvent { decision: Some(decision(STREAMED)), ..Default::default() });
        assert_eq!(a.await.unwrap(), Ok(STREAMED));
        assert_eq!(b.await.unwrap(), Err(ErrorKind::Conflict.error("id_reused", "why")));
        assert_eq!(c.await.unwrap(), Ok(ALONE));
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_never_takes_the_answer_to_an_abandoned_one_with_its_id() {
        let mut node = Node::open().await;
        node.ask(call("a", "small")).await.abort();
        assert_eq!(node.calls.next().await, Some(call("a", "small")));
        let again = node.ask(call("a", "large")).await;
        node.answer("a", DecideEvent { decision: Some(decision(STREAMED)), ..Default::default() });
        assert_eq!(again.await.unwrap(), Ok(ALONE));
    }

    #[tokio::test(start_paused = true)]
    async fn large_calls_and_those_of_a_broken_stream_go_alone() {
        let node = Node::open().await;
        assert_eq!(node.ask(call("a", &"x".repeat(CALL_BYTES_MAX))).await.await.unwrap(), Ok(ALONE));
        let waiting = node.ask(call("b", "")).await;
        sleep(5 * IDLE).await;
        assert!(!waiting.is_finished());
        drop(node.events);
        assert_eq!(waiting.await.unwrap(), Ok(ALONE));
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_stream_is_closed() {
        let mut node = Node::open().await;
        assert_eq!(timeout(2 * IDLE, node.calls.next()).await, Ok(None));
    }
}
