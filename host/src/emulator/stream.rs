//! A bounded stream of bytes that any number of readers can follow from its start.

use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::watch;

use super::limits::STREAM_BYTES;
use super::support::stamp;

/// What a stream does to the lines written to it.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub timestamps: bool,
    pub max_lines: Option<usize>,
}

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    lines: usize,
    truncated: bool,
    closed: bool,
}

#[derive(Clone, Default)]
pub struct Stream {
    content: watch::Sender<Content>,
    shape: Shape,
}

impl Stream {
    pub fn new(shape: Shape) -> Self {
        Self {
            content: watch::Sender::default(),
            shape,
        }
    }

    pub fn write(&self, chunk: &[u8]) {
        self.content.send_if_modified(|content| {
            if content.closed || content.truncated {
                return false;
            }
            if self.shape.timestamps || self.shape.max_lines.is_some() {
                chunk
                    .split_inclusive(|byte| *byte == b'\n')
                    .for_each(|line| content.push_line(line, self.shape));
            } else {
                content.push(chunk);
            }
            true
        });
    }

    pub fn close(&self) {
        self.content.send_modify(|content| {
            content.closed = true;
            content.bytes.shrink_to_fit();
        });
    }

    /// Frees the bytes of a stream that is too old to keep.
    pub fn discard(&self) {
        self.content.send_replace(Content {
            truncated: self.size() > 0,
            closed: true,
            ..Content::default()
        });
    }

    pub fn size(&self) -> usize {
        self.content.borrow().bytes.len()
    }

    pub fn is_truncated(&self) -> bool {
        self.content.borrow().truncated
    }

    /// All that was and will be written, until the stream is closed.
    pub fn follow(&self) -> impl futures::Stream<Item = Bytes> + Send + use<> {
        futures::stream::unfold(
            (self.content.subscribe(), 0),
            |(mut updates, sent)| async move {
                let content = updates
                    .wait_for(|content| content.closed || content.bytes.len() > sent)
                    .await
                    .ok()?;
                let chunk = Bytes::copy_from_slice(
                    content.bytes.get(sent..).filter(|rest| !rest.is_empty())?,
                );
                drop(content);
                let sent = sent + chunk.len();
                Some((chunk, (updates, sent)))
            },
        )
    }
}

impl Content {
    fn push(&mut self, bytes: &[u8]) {
        let room = STREAM_BYTES - self.bytes.len();
        self.truncated |= bytes.len() > room;
        self.bytes
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn push_line(&mut self, line: &[u8], shape: Shape) {
        if shape.max_lines == Some(self.lines) {
            self.truncated = true;
            return;
        }
        if shape.timestamps && self.bytes.last().is_none_or(|byte| *byte == b'\n') {
            self.push(format!("{} ", stamp(Timestamp::now())).as_bytes());
        }
        self.push(line);
        self.lines += usize::from(line.ends_with(b"\n"));
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    #[tokio::test]
    async fn only_lines_beyond_the_limit_are_cut_and_flagged() {
        let stream = Stream::new(Shape {
            timestamps: false,
            max_lines: Some(2),
        });
        stream.write(b"a\nb");
        stream.write(b"c\n");
        assert!(!stream.is_truncated());
        stream.write(b"d\n");
        stream.close();
        assert!(stream.is_truncated());
        assert_eq!(
            stream.follow().collect::<Vec<_>>().await.concat(),
            b"a\nbc\n"
        );
    }
}
