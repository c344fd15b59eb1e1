//! Finds an array's coordinates and its axes, and then describes it.

use super::coordinate::{Coordinate, Role};
use super::mapping::Mapping;
use super::place::{Place, Placing};
use super::{time, values};
use crate::error::{Result, bail};
use crate::format::MAX_BANDS;
use crate::format::array::axes::letter_of;
use crate::format::array::{ArrayDescription, Axes, Group, Tiling, Values, Variable, voxels};
use crate::format::items::{DATE_ITEM, MAX_DATE_BYTES};
use crate::format::steps::MAX_STEPS;
use crate::geometry::Crs;

/// The most names in the attribute `coordinates` that are looked up.
const MAX_LISTED: usize = 256;

/// An array whose axes are known.
pub(crate) struct Cf<'a> {
    pub axes: Axes,
    variable: &'a Variable,
    group: &'a dyn Group,
    /// Those along each axis.
    coordinates: Vec<Option<Coordinate>>,
    /// Those that it lists beside them.
    listed: Vec<Coordinate>,
    mapping: Mapping,
    crs: Option<Crs>,
}

impl<'a> Cf<'a> {
    /// `hint` is what the user says of the axes.
    pub(crate) fn new(
        variable: &'a Variable,
        group: &'a dyn Group,
        hint: Option<&str>,
    ) -> Result<Self> {
        let rank = variable.shape.len();
        let names = if variable.dimensions.len() == rank { &variable.dimensions[..] } else { &[] };
        let mut listed = Vec::new();
        for name in variable.text("coordinates").split_whitespace().take(MAX_LISTED) {
            if !names.iter().any(|own| own == name) {
                listed.extend(Coordinate::find(group, name)?);
            }
        }
        let mut coordinates = vec![None; rank];
        for ((slot, name), len) in coordinates.iter_mut().zip(names).zip(&variable.shape) {
            // Text may have an axis for its characters.
            let fits =
                |it: &Coordinate| matches!(&it.variable.shape[..], [own] | [own, _] if own == len);
            *slot = Coordinate::find(group, name)?.filter(fits);
        }
        let has_map_axes = ['x', 'y'].into_iter().all(|letter| {
            names
                .iter()
                .zip(&coordinates)
                .any(|(name, own)| letter_for(name, own.as_ref()) == Some(letter))
        });
        let mapping = Mapping::find(variable, group, has_map_axes)?;
        let along_x = coordinates.iter().flatten().find(|it| it.role == Some(Role::X));
        let unit =
            along_x.and_then(|x| x.metres().or(Some(x.radians()? * mapping.satellite_height()?)));
        let crs = mapping.crs(unit.unwrap_or(1.0))?;
        for ((slot, name), &len) in coordinates.iter_mut().zip(names).zip(&variable.shape) {
            let along = listed.iter().filter(|it| {
                it.variable.dimensions == [name.as_str()] && it.variable.shape == [len]
            });
            if let Some(better) = better(name, slot.as_ref(), along, crs.is_some()) {
                *slot = Some(better.clone());
            }
        }
        let all = || {
            coordinates
                .iter()
                .flatten()
                .chain(listed.iter().filter(|it| it.variable.shape.len() > 1))
        };
        let is_map = crs.is_some()
            || [Role::Latitude, Role::Longitude]
                .iter()
                .all(|&role| all().any(|it| it.role == Some(role)));
        let names = match hint {
            Some(_) => Vec::new(),
            None => plain_names(names, &coordinates, &variable.shape, is_map, group)?,
        };
        let axes = Axes::choose(hint, &names, rank, is_map)?;
        Ok(Self { axes, variable, group, coordinates, listed, mapping, crs })
    }

    /// All that is known of the array. `_Unsigned` changes the data type of `tiling`.
    pub(crate) fn describe(&self, tiling: &mut Tiling) -> Result<ArrayDescription> {
        let stored = tiling.data_type;
        tiling.data_type = values::data_type(self.variable, stored);
        let mut array = tiling.array();
        // More bands are refused later.
        let bands = (self.axes.side('c', &array.shape) as usize).min(MAX_BANDS);
        (array.fill, array.meaning) =
            values::meaning(self.variable, self.group.attributes(), stored, bands)?;
        if let Some(names) = self.band_names()?.filter(|names| names.len() == bands) {
            array.meaning.band_names = names;
        }
        array.meaning.level = self.level()?;
        self.place(&mut array)?;
        self.date(&mut array)?;
        Ok(array)
    }

    fn along(&self, letter: char) -> Option<&Coordinate> {
        self.coordinates[self.axes.find(letter)?].as_ref()
    }

    /// A coordinate's texts, or for levels and members names such as `level=500`.
    fn band_names(&self) -> Result<Option<Vec<String>>> {
        let Some(coordinate) = self.along('c') else { return Ok(None) };
        let named = |value: String| format!("{}={value}", coordinate.name);
        Ok(match coordinate.values(self.group)? {
            Some(Values::Texts(texts)) => Some(texts.iter().map(|it| it.trim().into()).collect()),
            Some(values) if matches!(coordinate.role, Some(Role::Level | Role::Member)) => {
                let spelt = |value: &f64| named((*value as f32).to_string());
                coordinate
                    .unpacked(values)
                    .map(|numbers| numbers.values.iter().map(spelt).collect())
            }
            _ => None,
        })
    }

    fn place(&self, array: &mut ArrayDescription) -> Result<()> {
        let table = |role| {
            self.listed.iter().find(|it| it.role == Some(role) && it.variable.shape.len() > 1)
        };
        let tables = table(Role::Latitude).zip(table(Role::Longitude));
        let placing = Placing {
            group: self.group,
            mapping: &self.mapping,
            crs: self.crs.as_ref(),
            axes: ['z', 'y', 'x']
                .map(|it| self.along(it).filter(|it| it.variable.shape.len() == 1)),
            tables: tables.or(table(Role::Y).zip(table(Role::X))).map(Into::into),
            shape: ['y', 'x'].map(|letter| self.axes.side(letter, &array.shape) as u64),
        };
        match placing.place()? {
            Place::On(grid, unit) => {
                // Each volume has a space of its own.
                array.shares_plane = self.axes.find('z').is_none();
                (array.grid, array.grid_unit) = (Some(grid), unit);
            }
            Place::Irregular(cause) => array.irregular = Some(cause),
            Place::Nowhere => {
                (array.grid, array.grid_unit) = voxels::from_attributes(self.variable, &self.axes)?;
            }
        }
        Ok(())
    }

    fn date(&self, array: &mut ArrayDescription) -> Result<()> {
        let stated = self.variable.text(DATE_ITEM);
        array.date = (1..=MAX_DATE_BYTES).contains(&stated.len()).then(|| stated.into());
        let count = self.axes.side('t', &array.shape) as u64;
        if let Some(coordinate) = self.along('t').filter(|_| count <= MAX_STEPS) {
            array.times = time::read(coordinate, self.group)?.filter(|it| it.fits(count as usize));
            if array.times.is_some() {
                return Ok(());
            }
            let numbers = coordinate.numbers(self.group)?;
            let first = numbers.and_then(|it| it.values.first_chunk().copied());
            array.step_numbers = first
                .map(|first| first.map(|number| number as f32))
                .filter(|first| first.iter().all(|number| number.is_finite()));
        }
        let scalars = self.listed.iter().filter(|it| it.variable.count() == 1 && count == 1);
        if let Some(coordinate) = valid_time(scalars) {
            array.times = time::read(coordinate, self.group)?.filter(|times| times.fits(1));
        }
        Ok(())
    }

    /// Its one height, depth or pressure.
    fn level(&self) -> Result<Option<f32>> {
        let mut all = self.along('c').into_iter().chain(&self.listed);
        let found = all.find(|it| it.role == Some(Role::Level) && it.variable.count() == 1);
        let numbers = found.map(|it| it.numbers(self.group)).transpose()?.flatten();
        Ok(numbers.map(|it| it.values[0] as f32).filter(|level| level.is_finite()))
    }
}

/// Of several times, that to which the values belong, rather than that of a forecast's start.
fn valid_time<'a>(all: impl Iterator<Item = &'a Coordinate>) -> Option<&'a Coordinate> {
    let rank = |it: &Coordinate| match (it.variable.text("standard_name"), it.name.as_str()) {
        (_, "valid_time") => Some(0),
        ("time", _) => Some(1),
        (_, name) => (letter_of(name) == Some('t')).then_some(2),
    };
    let ranked = all.filter(|it| it.has_dates()).filter_map(|it| Some((rank(it)?, it)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, coordinate)| coordinate)
}

/// Of the coordinates listed along an axis, one that says more than the axis's `own`.
fn better<'a>(
    axis: &str,
    own: Option<&'a Coordinate>,
    mut listed: impl Iterator<Item = &'a Coordinate> + Clone,
    has_crs: bool,
) -> Option<&'a Coordinate> {
    let letter = letter_for(axis, own);
    let time = valid_time(own.into_iter().chain(listed.clone()));
    let is_level = own.is_some_and(|own| matches!(own.role, Some(Role::Level | Role::Member)));
    let may_be_time = letter == Some('t') || (letter.is_none() && !is_level);
    // A stack of patches lists where each was taken, along an axis that is not x or y.
    let mut places = listed.by_ref().filter(|it| it.is_geographic());
    let place = places.next().filter(|_| places.next().is_none());
    let lacks_place = !own.is_some_and(|own| has_crs || own.is_geographic());
    time.filter(|_| may_be_time).or(place.filter(|_| lacks_place))
}

fn letter_for(name: &str, coordinate: Option<&Coordinate>) -> Option<char> {
    match coordinate.and_then(|it| it.role).or(Role::of_name(name)) {
        Some(Role::Longitude | Role::X) => Some('x'),
        Some(Role::Latitude | Role::Y) => Some('y'),
        Some(Role::Time) => Some('t'),
        _ => letter_of(name),
    }
}

/// The letter of each axis whose meaning is known, and empty text for the others.
fn plain_names(
    names: &[String],
    coordinates: &[Option<Coordinate>],
    shape: &[u64],
    is_map: bool,
    group: &dyn Group,
) -> Result<Vec<String>> {
    let mut letters = Vec::new();
    // The axes that would be bands, if there were no other.
    let mut bands = Vec::new();
    for (dim, (name, coordinate)) in names.iter().zip(coordinates).enumerate() {
        let role = coordinate.as_ref().and_then(|it| it.role).or(Role::of_name(name));
        let mut letter = letter_for(name, coordinate.as_ref());
        let is_bands = match (role, coordinate) {
            (Some(Role::Level), _) => {
                is_map || (letter.is_none() && Role::of_name(name) == role && coordinate.is_some())
            }
            (Some(Role::Member), _) => is_map || coordinate.is_some(),
            (None, Some(it)) if letter.is_none() && shape[dim] <= MAX_BANDS as u64 => {
                matches!(it.values(group)?, Some(Values::Texts(_)))
            }
            _ => false,
        };
        if is_bands || letter == Some('c') {
            bands.push((dim, is_bands));
        }
        // Of a forecast's start and its valid time, the latter comes later.
        if letter == Some('t') {
            letters.iter_mut().filter(|it| **it == letter).for_each(|it| *it = None);
        }
        letter.take_if(|_| is_bands);
        letters.push(letter);
    }
    if bands.iter().any(|&(_, is_found)| is_found) {
        let long = Vec::from_iter(bands.iter().map(|it| it.0).filter(|&dim| shape[dim] > 1));
        if let [first, second, ..] = long[..] {
            bail!(
                Config,
                "has the axes `{}` and `{}`, either of which could be its bands; set `axes`, with \
                 c for one of them and z or t for the other",
                names[first],
                names[second]
            );
        }
        bands.iter().for_each(|&(dim, _)| letters[dim] = None);
        letters[long.first().copied().unwrap_or(bands[0].0)] = Some('c');
    }
    Ok(letters.into_iter().map(|letter| letter.map(String::from).unwrap_or_default()).collect())
}
