//! A bounded stream of bytes that any number of readers can follow from its start.

use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::watch;

use super::limits::STREAM_BYTES;
use super::support::stamp;

/// What a stream does to the lines written to it.
#[derive(Clone, Copy, Default)]
pub struct LineOptions {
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
    options: LineOptions,
}

impl Stream {
    pub fn new(options: LineOptions) -> Self {
        Self {
            content: watch::Sender::default(),
            options,
        }
    }

    pub fn write(&self, chunk: &[u8]) {
        self.content.send_if_modified(|content| {
            if content.closed || content.truncated {
                return false;
            }
            if self.options.timestamps || self.options.max_lines.is_some() {
                chunk
                    .split_inclusive(|byte| *byte == b'\n')
                    .for_each(|line| content.push_line(line, self.options));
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
        let next = |(mut updates, sent): (watch::Receiver<Content>, usize)| async move {
            let has_news = |content: &Content| content.closed || content.bytes.len() > sent;
            let content = updates.wait_for(has_news).await.ok()?;
            let rest = content.bytes.get(sent..).filter(|rest| !rest.is_empty())?;
            let (chunk, sent) = (Bytes::copy_from_slice(rest), content.bytes.len());
            drop(content);
            Some((chunk, (updates, sent)))
        };
        futures::stream::unfold((self.content.subscribe(), 0), next)
    }
}

impl Content {
    fn push(&mut self, bytes: &[u8]) {
        let kept = bytes.len().min(STREAM_BYTES - self.bytes.len());
        self.truncated |= kept < bytes.len();
        self.bytes.extend_from_slice(&bytes[..kept]);
    }

    fn push_line(&mut self, line: &[u8], options: LineOptions) {
        if options.max_lines == Some(self.lines) {
            self.truncated = true;
            return;
        }
        if options.timestamps && self.bytes.last().is_none_or(|byte| *byte == b'\n') {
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
        let stream = Stream::new(LineOptions {
            timestamps: false,
            max_lines: Some(2),
        });
        stream.write(b"a\nb");
        stream.write(b"c\n");
        assert!(!stream.is_truncated());
        stream.write(b"d\n");
        stream.close();
        assert!(stream.is_truncated());
        let chunks: Vec<_> = stream.follow().collect().await;
        assert_eq!(chunks.concat(), b"a\nbc\n");
    }
}
