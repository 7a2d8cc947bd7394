//! What can be typed during a survey.

use std::str::FromStr;

use plils_engine::{FloorName, Point};

pub const HELP: &str = "  room [NAME]        wander about in the proposed room, or in the zone NAME
  Enter              record at the proposed point
  X Y                record at a point of your own, or record it again
  skip               propose another point
  unskip             propose the skipped points again
  redo               record the last point or room again
  delete [X Y]       delete the last recording, or the point at X Y
  clear X1 Y1 X2 Y2  delete a rectangle's recordings, to survey it again
  undo               put back what was last deleted or recorded over
  line X1 Y1 X2 Y2   walk steadily from the first point to the second
  floor NAME         go on with another floor
  train              train on the survey so far
  quit               stop; the same command resumes";

#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    Next,
    Record(Point),
    Room(Option<String>),
    Skip,
    Unskip,
    Undo,
    Redo,
    Delete(Option<Point>),
    Clear(Point, Point),
    Line(Point, Point),
    Floor(FloorName),
    Train,
    Help,
    Quit,
}

impl FromStr for Instruction {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let lower = text.trim().to_lowercase();
        let (verb, rest) = lower.split_at(
            lower
                .find(|c: char| !c.is_alphabetic())
                .unwrap_or(lower.len()),
        );
        if verb == "floor" && rest.starts_with(char::is_whitespace) {
            return Ok(Self::Floor(rest.parse()?));
        }
        if matches!(verb, "room" | "zone") && rest.chars().next().is_none_or(char::is_whitespace) {
            let name = text
                .trim()
                .split_once(char::is_whitespace)
                .map(|(_, name)| name.trim().to_owned());
            return Ok(Self::Room(name));
        }
        // A comma before a space parts two numbers, and any other is a decimal comma.
        let number = |word: &str| {
            word.trim_end_matches(',')
                .replace(',', ".")
                .parse::<f64>()
                .ok()
        };
        let words = rest
            .split([' ', '\t', ';', '(', ')'])
            .filter(|word| !word.is_empty());
        let numbers: Option<Vec<_>> = words
            .map(|word| number(word).filter(|m| m.is_finite()))
            .collect();
        let at = Point::new;
        Ok(match (verb, numbers.as_deref()) {
            ("", Some([])) => Self::Next,
            ("", Some(&[x, y])) => Self::Record(at(x, y)),
            ("skip" | "s", Some([])) => Self::Skip,
            ("unskip", Some([])) => Self::Unskip,
            ("undo", Some([])) => Self::Undo,
            ("redo" | "r", Some([])) => Self::Redo,
            ("delete", Some([])) => Self::Delete(None),
            ("delete", Some(&[x, y])) => Self::Delete(Some(at(x, y))),
            ("clear", Some(&[x1, y1, x2, y2])) => Self::Clear(at(x1, y1), at(x2, y2)),
            ("line", Some(&[x1, y1, x2, y2])) => Self::Line(at(x1, y1), at(x2, y2)),
            ("train", Some([])) => Self::Train,
            ("help", _) => Self::Help,
            ("quit" | "q", Some([])) => Self::Quit,
            _ => anyhow::bail!(
                "`{}` is neither `X Y` nor a command; `help` lists them",
                text.trim()
            ),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_read_as_people_type_them() {
        for text in ["1.5 -2", " 1,5  -2,0\r", "(1.5, -2)", "1,5;-2"] {
            assert_eq!(
                text.parse::<Instruction>().unwrap(),
                Instruction::Record(Point::new(1.5, -2.0)),
                "{text}"
            );
        }
        let floor = Instruction::Floor("top deck".parse().unwrap());
        assert_eq!("Floor  Top deck".parse::<Instruction>().unwrap(), floor);
        for text in ["1,5", "1 nan", "1 2 3", "line 1 2", "träin", "floor"] {
            assert!(text.parse::<Instruction>().is_err(), "{text}");
        }
    }
}
