//! Rows as JSON objects, whose keys are the names of a table's columns.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use hashlink::LinkedHashSet;
use serde_json::{Map, Value};

use super::{LineReader, Part};

/// Each row has a cell for every key of any row. This bounds the work that sparse rows can cause.
const MOST_CELLS: usize = 20_000_000;

type Object = Map<String, Value>;

impl LineReader<'_> {
    /// Reads objects, usually one on each line, as the rows of a table that has all their keys. They
    /// may also be in arrays.
    pub fn read_json(&mut self, text: &str) -> Result<Vec<Part>> {
        let origin = self.origin;
        let objects = objects(origin, text)?;
        let keys: LinkedHashSet<_> = objects.iter().flat_map(|(_, it)| it.keys()).collect();
        let Some(&(first_line, _)) = objects.first() else {
            return Ok(Vec::new());
        };
        ensure!(
            keys.len() * objects.len() <= MOST_CELLS,
            "{}: its rows times its different keys exceed {MOST_CELLS}; send fewer at once",
            origin.display()
        );
        let header = keys.iter().map(|key| quoted(key));
        self.read_header(first_line, &Vec::from_iter(header).join(","))?;
        let mut parts = Vec::new();
        for (line, object) in &objects {
            let cell = |&key: &&String| match object.get(key) {
                None | Some(Value::Null) => Ok(String::new()),
                Some(Value::String(text)) => Ok(quoted(text)),
                Some(Value::Number(number)) => Ok(number.to_string()),
                Some(&Value::Bool(is_true)) => Ok(u8::from(is_true).to_string()),
                Some(Value::Array(_) | Value::Object(_)) => bail!(
                    "{}, line {line}: each value must be a number or text; give each anchor a row \
                     or a key of its own",
                    origin.display()
                ),
            };
            let cells = keys.iter().map(cell).collect::<Result<Vec<_>>>()?;
            // The last comma keeps an empty object from being a blank line.
            parts.extend(self.read(*line, &(cells.join(",") + ","))?);
        }
        Ok(parts)
    }
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('"', "\"\"").replace(['\r', '\n'], " ")
    )
}

/// Each object with the line on which it, or its array, starts.
fn objects(origin: &Path, text: &str) -> Result<Vec<(usize, Object)>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut objects, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_ascii_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let complain = |cause: &str| anyhow!("{}, line {line}: {cause}", origin.display());
        let rows = match values.next() {
            None => return Ok(objects),
            Some(Err(error)) => return Err(complain(&format!("this is not JSON: {error}"))),
            Some(Ok(Value::Array(rows))) => rows,
            Some(Ok(row)) => vec![row],
        };
        for row in rows {
            let Value::Object(object) = row else {
                return Err(complain("each row must be a JSON object"));
            };
            objects.push((line, object));
        }
    }
}
