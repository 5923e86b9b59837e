//! Reads the rows of a workbook. The cells of an `.xlsx` file are streamed, so that a distant cell
//! allocates no range.

use std::io::Read;
use std::ops::ControlFlow;

use calamine::{Data, DataRef, Ods, Reader, Sheets, Xls, Xlsb, Xlsx};
use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::data::io::limits;
use crate::data::io::options::DecimalMark;
use crate::data::io::source::{
    COMPOUND_FILE_SIGNATURE, RowVisitor, SeekableReader, SourceRow, SourceTable,
    UNCALCULATED_FORMULA,
};
use crate::{Error, Result};

type Workbook = Sheets<Box<dyn SeekableReader>>;

/// Selects the format by content where possible, since an `.xls` file is often an `.xlsx` one.
fn open_workbook(table: &SourceTable<'_>) -> Result<Workbook> {
    let mut signature = [0; 4];
    table.map_read_error(table.open_stream()?.read_exact(&mut signature))?;
    let (stream, name) = (table.open_stream()?, table.name.to_lowercase());
    match name.rsplit('.').next() {
        _ if signature == COMPOUND_FILE_SIGNATURE => {
            table.map_read_error(Xls::new(stream)).map(Sheets::Xls)
        }
        Some("ods") => table.map_read_error(Ods::new(stream)).map(Sheets::Ods),
        Some("xlsb") => table.map_read_error(Xlsb::new(stream)).map(Sheets::Xlsb),
        _ => table.map_read_error(Xlsx::new(stream)).map(Sheets::Xlsx),
    }
}

pub(crate) fn list_sheets(table: &SourceTable<'_>) -> Result<Vec<String>> {
    Ok(open_workbook(table)?.sheet_names())
}

/// Scans `table.sheet`, or the first sheet if that is `None`.
pub(super) fn scan_rows(table: &SourceTable<'_>, visit: RowVisitor<'_>) -> Result<()> {
    let mut workbook = open_workbook(table)?;
    let names = workbook.sheet_names();
    let Some(sheet) = table.sheet.as_ref().or(names.first()) else { return Ok(()) };
    if !names.contains(sheet) {
        return Err(Error::unknown_name("sheet", sheet, names.iter().map(String::as_str)));
    }
    let mut builder = RowBuilder { table, visit, row: SourceRow::default(), cell_count: 0 };
    if let Sheets::Xlsx(workbook) = &mut workbook {
        let mut reader = table.map_read_error(workbook.worksheet_cells_reader(sheet))?;
        let mut zero_is_placeholder = None;
        while let Some(cell) = table.map_read_error(reader.next_cell_with_formula_metadata())? {
            let is_uncalculated = cell.formula.is_some()
                && match (&cell.value, zero_is_placeholder) {
                    (DataRef::Float(0.0), Some(is_placeholder)) => is_placeholder,
                    (DataRef::Float(0.0), None) => {
                        *zero_is_placeholder.insert(has_only_zero_formulas(table, sheet)?)
                    }
                    (value, _) => *value == DataRef::Empty,
                };
            if builder.push_cell(cell.pos, &cell.value.into(), is_uncalculated)?.is_break() {
                return Ok(());
            }
        }
    } else {
        let values = table.map_read_error(workbook.worksheet_range(sheet))?;
        let formulas = workbook.worksheet_formula(sheet).unwrap_or_default();
        let get_position = |start: Option<(u32, u32)>, row: usize, column: usize| {
            let (first_row, first_column) = start.unwrap_or_default();
            (first_row + row as u32, first_column + column as u32)
        };
        let value_cells = values.used_cells();
        let formula_cells = formulas.used_cells();
        let positions = itertools::merge(
            value_cells.map(|(row, column, _)| get_position(values.start(), row, column)),
            formula_cells.map(|(row, column, _)| get_position(formulas.start(), row, column)),
        );
        for position in positions.dedup() {
            let value = values.get_value(position).unwrap_or(&Data::Empty);
            if builder.push_cell(position, value, *value == Data::Empty)?.is_break() {
                return Ok(());
            }
        }
    }
    if builder.row.is_blank() { Ok(()) } else { (builder.visit)(&builder.row).map(drop) }
}

/// Whether `sheet` has several formulas and all have the result 0, which some libraries store in
/// place of calculating it.
fn has_only_zero_formulas(table: &SourceTable<'_>, sheet: &str) -> Result<bool> {
    let mut workbook = table.map_read_error(Xlsx::new(table.open_stream()?))?;
    let mut reader = table.map_read_error(workbook.worksheet_cells_reader(sheet))?;
    let mut formula_count = 0;
    while let Some(cell) = table.map_read_error(reader.next_cell_with_formula_metadata())? {
        if cell.formula.is_some() && cell.value != DataRef::Float(0.0) {
            return Ok(false);
        }
        formula_count += u64::from(cell.formula.is_some());
    }
    Ok(formula_count > 1)
}

/// Assembles rows from cells in row-major order.
struct RowBuilder<'a, 'visit> {
    table: &'a SourceTable<'a>,
    visit: RowVisitor<'visit>,
    row: SourceRow,
    cell_count: u64,
}

impl RowBuilder<'_, '_> {
    fn push_cell(
        &mut self,
        (row_index, column): (u32, u32),
        value: &Data,
        is_uncalculated: bool,
    ) -> Result<ControlFlow<()>> {
        let Self { table, visit, row, cell_count } = self;
        let line = u64::from(row_index) + 1;
        if line != row.line {
            if !row.is_blank() && visit(row)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            *cell_count += row.cells.len() as u64;
            row.cells.clear();
            row.line = line;
        }
        let text = match is_uncalculated {
            true => UNCALCULATED_FORMULA.into(),
            false => format_cell(value, table.options.decimal),
        };
        if !text.is_empty() {
            limits::SERIES.check_count(&table.name, column.into())?;
            limits::VALUES.check_count(&table.name, *cell_count)?;
            row.cells.extend((row.cells.len()..column as usize).map(|_| ""));
            row.cells.push_field(&text);
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn format_cell(cell: &Data, mark: Option<DecimalMark>) -> String {
    match cell {
        Data::Float(value) if mark == Some(DecimalMark::Comma) => {
            value.to_string().replace('.', ",")
        }
        Data::DateTime(time) => {
            // Serial numbers are binary fractions of a day, so 13:00 can be 12:59:59.999.
            let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
            let seconds = i64::from(hour) * 3_600 + i64::from(minute) * 60 + i64::from(second);
            let elapsed = SignedDuration::from_secs(seconds + i64::from(millisecond >= 500));
            let start = DateTime::new(year as i16, month as i8, day as i8, 0, 0, 0, 0);
            match start.map(|start| start.saturating_add(elapsed)) {
                Ok(rounded) if (0.0..1.0).contains(&time.as_f64()) => rounded.time().to_string(),
                Ok(rounded) if rounded == rounded.start_of_day() => rounded.date().to_string(),
                Ok(rounded) => rounded.to_string(),
                Err(_) => format!("{year}-{month:02}-{day:02}"),
            }
        }
        _ => cell.to_string(),
    }
}
