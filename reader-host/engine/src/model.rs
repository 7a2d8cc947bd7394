//! A trained model: a method, fitted to each floor of a site.

use std::borrow::Cow;
use std::sync::Arc;

use crate::fitted::{Fitted, Settings};
use crate::storeys::{Storeys, without_repeats};
use crate::tracker::Setting;
use crate::variant::Choices;
use crate::{
    AnchorId, Filtering, FloorName, Forecast, Kind, Layout, Method, Point, Room, RoomAccuracy,
    Sample, Suspicion, TrainError, Trained, Training, Variant,
};

/// All that is needed to locate tags at one site. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) method: Method,
    pub(crate) variant: Variant,
    pub(crate) layout: Arc<Layout>,
    pub(crate) rooms: Arc<[Room]>,
    /// At least one floor of `layout`, in its order.
    pub(crate) floors: Vec<(FloorName, Fitted)>,
    /// For each of those, the share of its survey that was by room.
    pub(crate) shares_by_room: Vec<f64>,
    /// What the survey showed to be wrong with `layout`.
    pub(crate) findings: Vec<Suspicion>,
}

/// Fits a variant of `method`. Settings that `variant` leaves out take their defaults. Without a
/// survey, `bayes` is fitted for packet counts, and [`Model::for_kind`] gives it another kind.
pub fn train(
    method: Method,
    variant: &Variant,
    training: Training,
) -> Result<Trained<Model>, TrainError> {
    let mut kinds = (training.survey.iter()).map(|sample| sample.observation.readings.kind());
    if let Some(kind) = kinds.clone().find(|&kind| !method.accepts(kind)) {
        return Err(TrainError::WrongKind { method, kind });
    }
    train_for(
        kinds.next().unwrap_or(Kind::Counts),
        method,
        variant,
        training,
    )
}

fn train_for(
    kind: Kind,
    method: Method,
    variant: &Variant,
    training: Training,
) -> Result<Trained<Model>, TrainError> {
    let mut choices = Choices::new(variant);
    let settings = Settings::choose(method, &mut choices)?;
    let (variant, layout) = (choices.finish(method)?, training.layout);
    training.check_floors()?;
    let (mut floors, mut forecasts, mut notes, mut findings) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (rooms, mut in_rooms, mut shares_by_room) = (training.rooms, Vec::new(), Vec::new());
    for (index, floor) in layout.floors.iter().map(|floor| floor.name).enumerate() {
        let progress =
            &|share| (training.progress)((index as f64 + share) / layout.floors.len() as f64);
        let survey = &*survey_of(training, floor);
        let Some(trained) = train_floor(
            settings,
            kind,
            Training {
                survey,
                progress,
                ..training
            },
            floor,
            &mut notes,
        )?
        else {
            continue;
        };
        let heading = floor
            .given()
            .map(|floor| format!("Floor `{floor}`: "))
            .unwrap_or_default();
        notes.extend(trained.notes.iter().map(|note| format!("{heading}{note}")));
        let measured = trained.forecast.iter().flat_map(|it| &it.pairs);
        let measured =
            measured.filter_map(|&(truth, fix)| Some((Room::around(truth, floor, rooms)?, fix)));
        let by_room = trained
            .left_out_by_room
            .iter()
            .map(|&(room, fix)| (&rooms[room], fix));
        in_rooms.extend(
            measured
                .chain(by_room)
                .map(|(room, fix)| (room, fix, floor)),
        );
        forecasts.extend(trained.forecast.map(|forecast| (floor, forecast)));
        findings.extend(trained.suspicions);
        floors.push((floor, trained.model));
        shares_by_room.push(Training { survey, ..training }.share_by_room());
    }
    if floors.is_empty() {
        let cause = "no floor has a survey of enough places, or enough anchors with a position \
                     and a `floor`";
        return Err(TrainError::Unsuitable(cause.to_owned()));
    }
    let model = Model {
        method,
        variant,
        layout: layout.clone().into(),
        rooms: rooms.into(),
        floors,
        shares_by_room,
        findings: without_repeats(findings),
    };
    Ok(Trained {
        suspicions: model.suspicions(),
        forecast: Forecast::of_floors(forecasts),
        rooms: RoomAccuracy::of_rooms(rooms, in_rooms),
        notes,
        ..Trained::new(model)
    })
}

/// Fits one floor. On a site that has others, a floor that is not ready does not hold them up: it
/// goes by its anchors if it can, and is otherwise left out.
fn train_floor(
    settings: Settings,
    kind: Kind,
    training: Training,
    floor: FloorName,
    notes: &mut Vec<String>,
) -> Result<Option<Trained<Fitted>>, TrainError> {
    let Training { layout, survey, .. } = training;
    if !layout.has_floors() {
        return Fitted::train(settings, kind, training, floor).map(Some);
    }
    let placed = layout
        .anchors_on(floor)
        .filter(|(_, it)| it.position.is_some());
    if let Some(lack) = settings.lack(placed.count(), !survey.is_empty()) {
        notes.push(format!(
            "Floor `{floor}` has {lack}, so no tag is placed on it."
        ));
        return Ok(None);
    }
    match Fitted::train(settings, kind, training, floor) {
        Err(TrainError::TooFewPlaces { found, needed }) if !survey.is_empty() => {
            notes.push(format!(
                "The survey of floor `{floor}` is not used: it has only {found} place(s), and \
                 needs {needed}."
            ));
            train_floor(
                settings,
                kind,
                Training {
                    survey: &[],
                    ..training
                },
                floor,
                notes,
            )
        }
        outcome => outcome
            .map(Some)
            .map_err(|error| TrainError::OnFloor(floor, error.into())),
    }
}

fn survey_of(Training { layout, survey, .. }: Training, floor: FloorName) -> Cow<[Sample]> {
    if layout.has_floors() {
        survey
            .iter()
            .filter(|sample| sample.floor == floor)
            .cloned()
            .collect()
    } else {
        survey.into()
    }
}

impl Model {
    /// The method that was trained.
    pub fn method(&self) -> Method {
        self.method
    }

    /// Every setting of the method, defaults included.
    pub fn variant(&self) -> &Variant {
        &self.variant
    }

    /// The anchors and floors that it was trained with.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The rooms that it was trained with.
    pub fn rooms(&self) -> &[Room] {
        &self.rooms
    }

    /// The floors of its layout on which it places no tag.
    pub fn unserved_floors(&self) -> impl Iterator<Item = FloorName> {
        let all = self.layout.floors.iter().map(|floor| floor.name);
        all.filter(|&floor| self.fitted(floor).is_none())
    }

    /// Whether it can locate by readings of this kind.
    pub fn accepts(&self, kind: Kind) -> bool {
        let mut of_bayes = self
            .floors
            .iter()
            .filter_map(|(_, fitted)| fitted.of_bayes());
        self.method.accepts(kind) && of_bayes.all(|(_, own)| own == kind)
    }

    /// This model, unless it knows only the anchors' positions and was made for another kind of
    /// readings. It is then made again for `kind`, if its method takes that.
    #[must_use]
    pub fn for_kind(self, kind: Kind) -> Self {
        let mut of_bayes = self
            .floors
            .iter()
            .filter_map(|(_, fitted)| fitted.of_bayes());
        if self.accepts(kind)
            || of_bayes.any(|(fitted, _)| fitted.is_surveyed)
            || !self.method.accepts(kind)
        {
            return self;
        }
        let again = train_for(
            kind,
            self.method,
            &self.variant,
            Training {
                rooms: &self.rooms,
                ..Training::new(&self.layout, &[])
            },
        );
        again.map_or(self, |trained| trained.model)
    }

    /// What the survey showed to be wrong with the anchors. The model allows for it.
    pub fn findings(&self) -> &[Suspicion] {
        &self.findings
    }

    /// The survey's findings, or else what is wrong with the anchors on their face.
    pub fn suspicions(&self) -> Vec<Suspicion> {
        if self.findings.is_empty() {
            self.layout.suspicions()
        } else {
            self.findings.clone()
        }
    }

    /// Each survey cell's centre with the SOM's subregion for it. Empty unless `som-svm-bp`.
    pub fn subregions(&self, floor: FloorName) -> &[(Point, usize)] {
        match self.fitted(floor) {
            Some(Fitted::Fingerprint(fitted)) => fitted.subregions(),
            _ => &[],
        }
    }

    /// The radio map, for a tag at `at` on `floor`. For packet counts it is how many dB above its
    /// threshold the tag hears the anchor at full power, and else the signal strength in dBm.
    /// `None` off the map, where the anchor is inaudible, and for every method but `bayes`.
    pub fn expected_db(&self, anchor: AnchorId, floor: FloorName, at: Point) -> Option<f64> {
        match self.fitted(floor)? {
            Fitted::Counts(bayes) => bayes.fitted.map.margin_db(anchor, at),
            Fitted::Strengths(bayes) => {
                Some(bayes.fitted.map.margin_db(anchor, at)? + bayes.noise.fading.zero_dbm)
            }
            Fitted::Wknn(_) | Fitted::Fingerprint(_) | Fitted::Ranging(_) => None,
        }
    }

    fn fitted(&self, floor: FloorName) -> Option<&Fitted> {
        self.floors.iter().find(|it| it.0 == floor).map(|it| &it.1)
    }

    pub(crate) fn tracker(&self, filtering: Filtering) -> Storeys {
        let tracker = |(&(floor, ref fitted), &share_by_room): (&(FloorName, Fitted), &f64)| {
            let (layout, rooms, findings) = (
                self.layout.clone(),
                self.rooms.clone(),
                self.findings.clone(),
            );
            (
                floor,
                fitted.tracker(
                    Setting {
                        layout,
                        rooms,
                        floor,
                        share_by_room,
                        findings,
                    },
                    filtering,
                ),
            )
        };
        Storeys::new(
            self.floors
                .iter()
                .zip(&self.shares_by_room)
                .map(tracker)
                .collect(),
            filtering,
        )
    }
}
