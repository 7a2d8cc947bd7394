//! Numbers as people spell them: `1234.5`, `1234,5`, `1.234,5`, `1 234,5`, `−3`, `1.2E3`.

/// Why a cell is not a number.
#[derive(Debug, PartialEq, Eq)]
pub enum NumberError {
    NotANumber,
    /// One file uses both marks, so `1.234` or `1,234` may mean over a thousand.
    MixedMarks,
}

/// Reads the numbers of one file, which must agree on the decimal mark.
#[derive(Default)]
pub struct NumberReader {
    seen_point: bool,
    seen_comma: bool,
}

impl NumberReader {
    pub fn read(&mut self, text: &str) -> Result<f64, NumberError> {
        let mark = text.bytes().rev().find(|byte| matches!(byte, b'.' | b','));
        let value = text.parse().ok().or_else(|| respelt(text, mark));
        let value = value.filter(|value: &f64| value.is_finite());
        let value = value.ok_or(NumberError::NotANumber)?;
        self.seen_point |= mark == Some(b'.');
        self.seen_comma |= mark == Some(b',');
        if self.seen_point && self.seen_comma {
            return Err(NumberError::MixedMarks);
        }
        Ok(value)
    }
}

fn respelt(text: &str, mark: Option<u8>) -> Option<f64> {
    let text = text.replace('−', "-");
    let (whole, fraction) = match mark {
        Some(mark) => text.split_once(char::from(mark))?,
        None => (text.as_str(), ""),
    };
    let mut groups = whole.split([',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '’']);
    let mut digits = groups.next()?.to_owned();
    for group in groups {
        digits.push_str(Some(group).filter(|group| group.len() == 3)?);
    }
    if mark.is_some() {
        digits = format!("{digits}.{fraction}");
    }
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        let read = |text| NumberReader::default().read(text);
        for text in [
            "-1234.5",
            "−1234,5",
            "-1.234,5",
            "-1,234.5",
            "-1 234,5",
            "-1,2345E3",
        ] {
            assert_eq!(read(text), Ok(-1234.5), "{text}");
        }
        for text in [
            "", "NaN", "inf", "1e999", "1,2,3", "1.2,3", "3 m", "1 2", "-",
        ] {
            assert_eq!(read(text), Err(NumberError::NotANumber), "{text}");
        }
    }

    #[test]
    fn one_file_has_one_decimal_mark() {
        let mut reader = NumberReader::default();
        assert_eq!(reader.read("0,5"), Ok(0.5));
        assert_eq!(reader.read("1.234"), Err(NumberError::MixedMarks));
    }
}
