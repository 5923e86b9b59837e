//! `data.parquet`: the untransformed data, with one row for each series and vintage.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::{Float64Builder, ListBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Date32Array, ListArray, RecordBatch, StringArray};
use arrow_schema::ArrowError;

use super::columnar::{self, ParquetFile, get_column};
use super::durable::write_atomically;
use super::times::{PeriodColumn, build_period_array};
use crate::Result;
use crate::data::{Column, Dataset, Frequency, Period, Series, Vintage, get_epoch_day};
use crate::study::Study;

const SERIES_PER_GROUP: usize = 1024;

pub(super) fn write_dataset(path: &Path, data: &Dataset) -> Result<()> {
    write_atomically(path, |file| {
        let schema = build_batch(&[], None, data.frequency)?.schema();
        let mut writer = columnar::create_writer(file, schema, &[], SERIES_PER_GROUP)?;
        for (release, columns) in data.iter_releases() {
            for columns in columns.chunks(SERIES_PER_GROUP) {
                writer.write(&build_batch(columns, release, data.frequency)?)?;
            }
        }
        Ok(writer.close().map(drop)?)
    })
}

fn build_batch(
    columns: &[Column],
    release: Option<Period>,
    frequency: Frequency,
) -> Result<RecordBatch, ArrowError> {
    let build_strings = |get_text: fn(&Column) -> Option<String>| {
        Arc::new(columns.iter().map(get_text).collect::<StringArray>()) as ArrayRef
    };
    let starts = columns.iter().map(|column| column.series.start());
    let release = release.map(|month| get_epoch_day(Frequency::Monthly.get_start_date(month)));
    let mut values = ListBuilder::new(Float64Builder::new());
    for column in columns {
        values.values().append_slice(column.series.values());
        values.append(true);
    }
    RecordBatch::try_from_iter_with_nullable([
        ("name", build_strings(|column| Some(column.name.clone())), false),
        ("member", build_strings(|column| column.member.clone()), true),
        ("transform", build_strings(|column| column.transform.clone().map(String::from)), true),
        ("vintage", Arc::new(Date32Array::from(vec![release; columns.len()])), true),
        ("start", build_period_array(frequency, starts), false),
        ("values", Arc::new(values.finish()), false),
    ])
}

pub(super) fn read_stored_dataset(path: &Path, study: &Study) -> Result<Dataset> {
    let (file, frequency) = (ParquetFile::open(path)?, study.frequency);
    let (mut columns, mut vintages) = (Vec::new(), BTreeMap::<Period, Vec<Column>>::new());
    for group_index in 0..file.count_row_groups() {
        let batch = file.read_row_group(group_index, &[])?;
        let names: StringArray = get_column(&batch, "name")?;
        let members: StringArray = get_column(&batch, "member")?;
        let transforms: StringArray = get_column(&batch, "transform")?;
        let releases: Date32Array = get_column(&batch, "vintage")?;
        let starts = PeriodColumn::new(&batch, "start", frequency)?;
        let values: ListArray = get_column(&batch, "values")?;
        for row in 0..batch.num_rows() {
            let start = starts.get_period(row);
            let values = values.value(row).as_primitive::<Float64Type>().values().to_vec();
            let transform = transforms.is_valid(row).then(|| transforms.value(row).parse());
            let target_columns = match releases.is_valid(row) {
                true => vintages
                    .entry(Frequency::Monthly.get_period_of_epoch_day(releases.value(row)))
                    .or_default(),
                false => &mut columns,
            };
            target_columns.push(Column {
                name: names.value(row).to_owned(),
                member: members.is_valid(row).then(|| members.value(row).to_owned()),
                transform: transform.transpose()?,
                series: Series::new(start, values),
                ..Column::default()
            });
        }
    }
    let layout = study.data.layout.clone();
    if vintages.is_empty() {
        let is_undated = study.is_undated;
        return Ok(Dataset { is_undated, ..Dataset::new(frequency, columns, layout) });
    }
    let vintages =
        vintages.into_iter().map(|(release, columns)| Vintage { release_month: release, columns });
    Ok(Dataset::from_vintages(frequency, layout, vintages.collect()))
}
