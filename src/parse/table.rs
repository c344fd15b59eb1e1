//! CSV files as people save them.

use std::path::Path;
use std::sync::OnceLock;

use csv::StringRecord;

use crate::error::{Result, bail, error, suggestion};
use crate::parse::numbers::{self, Marks, Reading};
use crate::parse::text;

/// In order of preference, for a header that holds equally many of two.
const SEPARATORS: [u8; 3] = *b",;\t";

/// The most rows of titles and notes above a header.
const MAX_TITLES: usize = 8;

/// A table with a header. Titles above it and rows of empty cells are left out.
#[derive(Clone)]
pub(crate) struct Table {
    file: String,
    columns: Vec<String>,
    /// Each with the number that a spreadsheet shows beside it.
    rows: Vec<(usize, StringRecord)>,
    separator: u8,
    /// Those of each column, and of all columns of numbers.
    marks: OnceLock<(Vec<Marks>, Marks)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    table: &'a Table,
    number: usize,
    cells: &'a StringRecord,
}

impl Table {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(path.display().to_string(), &text::read(path)?)
    }

    pub(crate) fn parse(file: String, text: &str) -> Result<Self> {
        let (separator, text) = separator(text);
        let rows = records(text, separator).map_err(|error| error.at(&file))?;
        let titles = titles(&rows);
        let mut rows = rows.into_iter().skip(titles);
        let Some((_, header)) = rows.next() else {
            bail!(Config, "{file}: is empty; its first row must name the columns");
        };
        let columns = header.iter().take(width(&header)).map(|name| name.trim().into()).collect();
        let table = Self { file, columns, rows: rows.collect(), separator, marks: OnceLock::new() };
        let mut seen = std::collections::HashSet::new();
        for name in table.columns.iter().filter(|name| !name.is_empty()) {
            if !seen.insert(name.to_lowercase()) {
                bail!(Config, "{}: has two columns named `{name}`; rename one", table.file);
            }
        }
        if let Some(row) = table.rows().find(|row| width(row.cells) > table.columns.len()) {
            bail!(
                Config,
                "{}: has {} cells, but the header has {}; put quotes around a cell that holds \
                 {:?}, and remove any rows above the header",
                row.place(),
                width(row.cells),
                table.columns.len(),
                char::from(separator)
            );
        }
        Ok(table)
    }

    pub(crate) fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The column of this name, in any case.
    pub(crate) fn column(&self, name: &str) -> Option<usize> {
        let name = name.trim().to_lowercase();
        self.columns.iter().position(|column| column.to_lowercase() == name)
    }

    pub(crate) fn require(&self, name: &str) -> Result<usize> {
        self.column(name).ok_or_else(|| {
            let advice = suggestion(name, self.columns.iter().map(String::as_str));
            error!(Config, "{}: has no column `{name}`; {advice}", self.file)
        })
    }

    /// Whether each cell of a column is a number or empty.
    pub(crate) fn is_numeric(&self, column: usize) -> bool {
        !Marks::of(self.rows().map(|row| row.text(column))).has_text
    }

    /// Whether the one mark of a number like `1,200` parts decimals, if the table tells.
    fn is_decimal(&self, mark: char, column: usize) -> Option<bool> {
        let (each, all) = self.marks.get_or_init(|| {
            let mut cells = vec![Vec::new(); self.columns.len()];
            for (_, row) in &self.rows {
                cells.iter_mut().zip(row).for_each(|(cells, cell)| cells.push(cell.trim()));
            }
            let each = Vec::from_iter(cells.into_iter().map(Marks::of));
            let numeric = each.iter().copied().filter(|marks| !marks.has_text);
            let all = numeric.fold(Marks::default(), Marks::and);
            (each, all)
        });
        let own = each[column];
        // Other columns may hold lists such as `1,2`, so they never make a mark one of thousands.
        let is_decimal = match (mark, self.separator) {
            ('.', b',') => true,
            ('.', b'\t') if own.and(*all).allow_points() => true,
            _ => all.decimal() == Some(mark),
        };
        own.decimal().map(|decimal| decimal == mark).or(is_decimal.then_some(true))
    }

    /// Counted from 0.
    pub(crate) fn row(&self, index: usize) -> Option<Row<'_>> {
        self.rows.get(index).map(|(number, cells)| Row { table: self, number: *number, cells })
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..).map_while(|index| self.row(index))
    }
}

impl<'a> Row<'a> {
    /// The trimmed cell, which is empty if the row stops short of it.
    pub(crate) fn text(&self, column: usize) -> &'a str {
        self.cells.get(column).unwrap_or_default().trim()
    }

    /// A finite number, or `None` for an empty cell.
    pub(crate) fn number(&self, column: usize) -> Result<Option<f64>> {
        let text = self.text(column);
        let name = &self.table.columns[column];
        match Reading::of(text) {
            Reading::One(number, _) => Ok(Some(number)),
            Reading::Two { mark, decimal, thousands } => {
                match self.table.is_decimal(mark, column) {
                    Some(is_decimal) => Ok(Some(if is_decimal { decimal } else { thousands })),
                    None => bail!(
                        Config,
                        "{}: `{text}` in column `{name}` may be {decimal} or {thousands}; write it as \
                     {thousands}, or as {text}0 if it has decimals",
                        self.place()
                    ),
                }
            }
            Reading::NoNumber if numbers::is_empty_number(text) => Ok(None),
            Reading::NoNumber => bail!(
                Config,
                "{}: `{text}` in column `{name}` is not a number; write it like 1234.5",
                self.place()
            ),
        }
    }

    pub(crate) fn place(&self) -> String {
        format!("{}, row {}", self.table.file, self.number)
    }
}

/// The number of cells up to the last that is not blank.
fn width(cells: &StringRecord) -> usize {
    cells.len() - cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
}

/// The number of rows of one cell above a wider table whose first row has no number.
fn titles(rows: &[(usize, StringRecord)]) -> usize {
    let count = rows.iter().take(MAX_TITLES).take_while(|(_, cells)| width(cells) == 1).count();
    let is_name = |cell: &str| cell.trim().parse::<f64>().is_err();
    match &rows[count..] {
        [(_, header), (_, first), ..]
            if width(header).min(width(first)) > 1 && header.iter().all(is_name) =>
        {
            count
        }
        _ => 0,
    }
}

/// The separator that Excel's `sep=` line names, or else the header's commonest; and the table.
fn separator(text: &str) -> (u8, &str) {
    let (first, rest) = text.trim_start().split_once('\n').unwrap_or((text, ""));
    if let [b's', b'e', b'p', b'=', separator, ..] =
        first.trim_start_matches('"').to_ascii_lowercase().as_bytes()
        && separator.is_ascii()
    {
        return (*separator, rest);
    }
    let mut counts = [0; SEPARATORS.len()];
    let mut quoted = false;
    let lines = text.trim_start().split_inclusive('\n').take(MAX_TITLES + 1);
    for byte in lines.flat_map(str::bytes) {
        quoted ^= byte == b'"';
        match SEPARATORS.iter().position(|&separator| separator == byte) {
            _ if quoted => {}
            Some(kind) => counts[kind] += 1,
            None if byte == b'\n' && counts != [0; SEPARATORS.len()] => break,
            None => {}
        }
    }
    let commonest = (0..SEPARATORS.len()).rev().max_by_key(|&kind| counts[kind]);
    (SEPARATORS[commonest.unwrap_or(0)], text)
}

/// The rows that are not blank, numbered. A cell of several lines counts once.
fn records(text: &str, separator: u8) -> Result<Vec<(usize, StringRecord)>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    let mut cells = StringRecord::new();
    let mut number = 0;
    let mut start = 0;
    while reader.read_record(&mut cells).map_err(|cause| error!(Config, "is not CSV: {cause}"))? {
        let end = reader.position().byte() as usize;
        let raw = text.get(start..end).unwrap_or_default();
        number += 1 + raw.len() - raw.trim_start_matches('\n').len();
        // The parser lets an open quote swallow the rest of the file.
        if cells.as_slice().contains('\n') && raw.matches('"').count() % 2 == 1 {
            bail!(Config, "a quote in row {number} is never closed; close or remove it");
        }
        if width(&cells) > 0 {
            // A clone would be as large as the longest row so far.
            let mut own = StringRecord::with_capacity(cells.as_slice().len(), cells.len());
            own.extend(&cells);
            rows.push((number, own));
        }
        start = end;
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(bytes: &[u8]) -> Result<Table> {
        Table::parse("t.csv".into(), &text::decode(bytes)?)
    }

    #[test]
    fn every_way_of_saving_gives_the_same_cells() {
        let utf16 = "\u{feff}name\tx\r\na, b\t1,5\r\nc\t\r\n".encode_utf16();
        for bytes in [
            b"name,x\n\"a, b\",1.5\nc,\n".to_vec(),
            b"\xef\xbb\xbf Name ; X ;;\r\n\r\na, b; 1,5 ;;\r\n;;;\r\nc\r\n".to_vec(),
            b"Crops of 2024\n\nname;x\na, b;1,5\nc;".to_vec(),
            b"sep=;\r\nNAME;x\r\na, b;1.5\r\nc;".to_vec(),
            b"\n\n\"name\",\"x\",\"a;b;c;d\"\r\"a, b\",15e-1\rc\r".to_vec(),
            utf16.flat_map(u16::to_le_bytes).collect(),
        ] {
            let table = table(&bytes).unwrap();
            let [name, x] = ["name", "x"].map(|name| table.require(name).unwrap());
            let rows: Vec<_> =
                table.rows().map(|row| (row.text(name), row.number(x).unwrap())).collect();
            assert_eq!(rows, [("a, b", Some(1.5)), ("c", None)]);
        }
    }

    #[test]
    fn rows_are_numbered_as_in_a_spreadsheet() {
        let table = table(b"sep=,\na,b\n\n\"two\nlines\",1\n,\n\n\nlast,2\n").unwrap();
        let places: Vec<String> = table.rows().map(|row| row.place()).collect();
        assert_eq!(places, ["t.csv, row 3", "t.csv, row 7"]);
        assert_eq!(table.columns(), ["a", "b"]);
    }

    /// It would take a terabyte if each row were as large as the first.
    #[test]
    fn a_long_cell_does_not_swell_the_rows_after_it() {
        let text = format!("name\n{}\n{}", "a".repeat(4 << 20), "b\n".repeat(250_000));
        let table = table(text.as_bytes()).unwrap();
        assert_eq!(table.row(250_000).unwrap().text(0), "b");
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("", "is empty"),
            ("class,Class\n", "two columns named `Class`"),
            ("class\n1\n2,5\n", "row 3: has 2 cells"),
            ("class\n\"1\n2\n", "row 2 is never closed"),
            ("clas\n1\n", "did you mean `clas`?"),
            ("class\n\"1,500\"\n", "row 2: `1,500` in column `class` may be 1.5 or 1500"),
            ("class\ninf\n", "is not a number"),
        ] {
            let numbers = table(text.as_bytes()).and_then(|table| {
                let column = table.require("class")?;
                table.rows().try_for_each(|row| row.number(column).map(drop))
            });
            let message = numbers.unwrap_err().to_string();
            assert!(message.starts_with("t.csv") && message.contains(words), "{message}");
        }
    }
}
