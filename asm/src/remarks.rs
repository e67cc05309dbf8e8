//! Comments that portwise leaves in the files that it writes.

use crate::error::Result;
use crate::source::Source;
use crate::text::File;
use crate::unit::Unit;

const SIGNATURE: &str = " portwise: ";

impl Unit {
    fn own_source(&self) -> Option<(&Source, &str)> {
        let source = self.modules[0].source.as_ref()?;
        Some((source, source.dialect?.comment_sign()))
    }

    /// Whether the unit is a disassembly, which shows no unwind tables or data.
    pub fn is_listing(&self) -> bool {
        self.modules[0]
            .source
            .as_ref()
            .is_some_and(Source::is_listing)
    }

    /// What [`Self::with_remark`] has added to the file, in order.
    pub fn remarks(&self) -> Vec<&str> {
        let Some((source, sign)) = self.own_source() else {
            return Vec::new();
        };
        let lines = source.files.main().lines();
        lines
            .filter_map(|line| line.strip_prefix(sign)?.strip_prefix(SIGNATURE))
            .collect()
    }

    /// `bytes`, a rewrite of this source, with a one-line comment at its end, where it moves no line.
    pub fn with_remark(&self, bytes: &[u8], remark: &str) -> Result<Vec<u8>> {
        let file = File::decode(&self.name, bytes)?;
        let mut text: String = (1..=file.line_count())
            .map(|it| file.whole_line(it))
            .collect();
        let line_end = &file.whole_line(1)[file.line(1).len()..];
        let line_end = if line_end.is_empty() { "\n" } else { line_end };
        let sign = self.own_source().map_or("#", |it| it.1);
        let comment = format!("{sign}{SIGNATURE}{}", remark.replace(char::is_control, " "));
        if file.lines().all(|line| line != comment) {
            if !text.ends_with(['\n', '\r']) {
                text += line_end;
            }
            text += &(comment + line_end);
        }
        Ok(file.encoding.encode(&text))
    }
}
