//! Finding a floor's UWB anchors from a walk, for the page and the terminal alike.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use plils_engine::{
    AnchorId, AnchorName, Frame, Kind, Layout, Observation, Placement, Placing, Point, Polygon,
};
use plils_site::HIGHEST_M;
use plils_site::units::rounded;
use plils_site::wording::quoted_list;
use serde::{Deserialize, Serialize};

/// How high a tag can be carried.
pub const HEIGHTS_M: RangeInclusive<f64> = 0.0..=HIGHEST_M;
/// Advice on more anchors than this is advice to walk everywhere.
const MOST_ADVISED: usize = 5;

/// What the user says about a walk.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    /// None, or two anchors. The first is put at its point, and the second in the direction of its own.
    pub pins: Vec<(AnchorName, Point)>,
    /// Whether the other mirror image is wanted.
    pub is_mirrored: bool,
    /// How high the tag was carried.
    pub height_m: Option<f64>,
}

/// An anchor that a walk has found, to the millimetre.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// Its name.
    pub anchor: AnchorName,
    /// Where it is.
    #[serde(flatten)]
    pub position: Point,
    /// Its height, as listed or as found.
    pub z_m: Option<f64>,
    /// The distance within which it is 95% of the time, relative to the others.
    pub radius_m: f64,
    /// Where to walk, if it is too vague to use.
    pub walk_to: Option<Point>,
}

/// What came of a walk.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The anchors that it ranged.
    pub anchors: Vec<Found>,
    /// Where the tag went.
    pub path: Vec<Point>,
    /// Sentences that the user should read.
    pub notes: Vec<String>,
    /// Why the positions must not be used, and where to walk.
    pub fault: Option<String>,
}

/// Finds the anchors of `floor`, a layout with one floor. Each of `walk` comes with the anchors that it
/// refers to, which are matched by name.
pub fn place<'a>(
    floor: &Layout,
    walk: impl IntoIterator<Item = (&'a Layout, &'a Observation)>,
    choices: &Choices,
) -> Result<Outcome> {
    let ids = floor.ids();
    let mut observations = Vec::new();
    for (layout, observation) in walk {
        let kind = observation.readings.kind();
        ensure!(
            kind == Kind::Ranges,
            "anchors are placed by UWB ranges, and these are {kind}"
        );
        let mut own = observation.clone();
        (own.readings)
            .retain_anchors(|id| ids.get(layout.name(*id)).map(|&new| *id = new).is_some());
        observations.push(own);
    }
    let placement = plils_engine::place(floor, &observations, placing(floor, &ids, choices)?)?;

    let found = placement.anchors.iter().map(|it| Found {
        anchor: floor.name(it.anchor).clone(),
        position: Point::new(rounded(it.position.x_m), rounded(it.position.y_m)),
        z_m: floor.anchors[it.anchor.index()].z_m.or(it.z_m.map(rounded)),
        radius_m: rounded(it.radius_m),
        walk_to: it.walk_to.map(Point::to_decimetre),
    });
    let anchors = Vec::from_iter(found);
    Ok(Outcome {
        notes: notes(floor, &placement),
        fault: fault(&anchors, floor.anchors.iter().any(|it| it.z_m.is_none())),
        anchors,
        path: placement.path,
    })
}

fn placing(
    floor: &Layout,
    ids: &HashMap<&AnchorName, AnchorId>,
    choices: &Choices,
) -> Result<Placing> {
    let pins_m = choices.pins.iter().flat_map(|(_, at)| [at.x_m, at.y_m]);
    let listed = floor.anchors.iter().flat_map(|it| {
        [
            it.position.map(|at| at.x_m),
            it.position.map(|at| at.y_m),
            it.z_m,
        ]
    });
    ensure!(
        pins_m
            .chain(listed.flatten())
            .all(|m| m.abs() <= Polygon::MAX_COORDINATE_M),
        "a position must be a number of metres"
    );
    ensure!(
        choices.height_m.is_none_or(|it| HEIGHTS_M.contains(&it)),
        "the tag's height must be 0 to {HIGHEST_M} metres"
    );
    let pin = |(name, at): &(AnchorName, Point)| {
        let known = || quoted_list(floor.anchors.iter().map(|it| &it.name));
        let id = ids.get(name).with_context(|| {
            format!(
                "there is no anchor `{name}` to pin; the anchors are {}",
                known()
            )
        })?;
        anyhow::Ok((*id, *at))
    };
    let pins = match &choices.pins[..] {
        [] => None,
        [first, second] => Some([pin(first)?, pin(second)?]),
        _ => bail!("pin two anchors, or none"),
    };
    Ok(Placing {
        pins,
        height_m: choices.height_m,
        is_mirrored: choices.is_mirrored,
    })
}

fn notes(floor: &Layout, placement: &Placement) -> Vec<String> {
    let name = |index: usize| floor.name(placement.anchors[index].anchor);
    let frame = match placement.frame {
        Frame::Pins => "The pins fix the origin and the axes.".to_owned(),
        Frame::Guesses => {
            "The listed positions, taken together, fix the origin and the axes.".to_owned()
        }
        Frame::Own => format!(
            "`{}` is the origin, and `{}` lies along x. Pin two anchors to choose otherwise.",
            name(0),
            name(1)
        ),
    };
    let is_placed = |id: AnchorId| placement.anchors.iter().any(|it| it.anchor == id);
    let missed = quoted_list(
        floor
            .iter()
            .filter(|&(id, _)| !is_placed(id))
            .map(|(_, it)| &it.name),
    );
    let missed = (!missed.is_empty())
        .then(|| format!("The walk hardly ranged {missed}, which it leaves as listed."));
    let image = (!placement.is_image_known).then(|| image(floor, placement));
    let raised = placement.anchors.iter().filter(|it| it.z_m.is_some());
    let raised = quoted_list(raised.map(|it| floor.name(it.anchor)));
    let raised = (!raised.is_empty()).then(|| {
        format!(
            "The heights of {raised} are rough, and take each to be above the tag. \
             Correct them where you can."
        )
    });
    [frame]
        .into_iter()
        .chain(image)
        .chain(raised)
        .chain(missed)
        .collect()
}

/// Lets someone who stands in the room check the mirror image.
fn image(floor: &Layout, Placement { anchors, .. }: &Placement) -> String {
    let (from, to) = (anchors[0], anchors[1]);
    let ahead = to.position - from.position;
    let left_m2 = |at: Point| ahead.cross(at - from.position);
    let aside = anchors
        .iter()
        .max_by(|a, b| {
            left_m2(a.position)
                .abs()
                .total_cmp(&left_m2(b.position).abs())
        })
        .unwrap_or(&to);
    let side = if left_m2(aside.position) > 0.0 {
        "left"
    } else {
        "right"
    };
    let [from, to, aside] = [&from, &to, aside].map(|it| floor.name(it.anchor));
    format!(
        "Ranges cannot tell a floor from its mirror image. This is the one in which \
         `{aside}` is to the {side} as you look from `{from}` to `{to}`."
    )
}

fn fault(anchors: &[Found], lacks_heights: bool) -> Option<String> {
    let mut vague = Vec::from_iter(anchors.iter().filter_map(|it| Some((it, it.walk_to?))));
    vague.sort_by(|a, b| b.0.radius_m.total_cmp(&a.0.radius_m));
    let places = vague
        .iter()
        .take(MOST_ADVISED)
        .map(|(it, at)| format!("{at} for `{}`", it.anchor));
    let places = Vec::from_iter(places).join(", ");
    let names = quoted_list(vague.iter().map(|it| &it.0.anchor));
    let heights = lacks_heights.then_some(". Listing the anchors' heights also helps");
    (!vague.is_empty()).then(|| {
        format!(
            "the walk was too poor to place {names}. Walk all over the floor, and past each of \
             them: to about {places}{}",
            heights.unwrap_or_default()
        )
    })
}
