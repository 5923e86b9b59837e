use super::*;

/// Reads the files, and formats the layout before the series.
fn describe_directory(files: &[(&str, &str)]) -> String {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    match read_dataset(directory.path(), &ReadOptions::default()) {
        Ok(data) => format!("{} | {}", data.layout.clone(), summarise_dataset(Ok(data))),
        Err(error) => error.to_string().replace(directory.path().to_str().unwrap(), "DIRECTORY"),
    }
}

const EARLY: &str = "ds,y\n2020-01,1\n2020-02,2\n";
const LATE: &str = "ds,y\n2020-03,3\n2020-04,4\n";
const OTHER: &str = "ds,y\n2020-01,5\n2020-02,6\n";

#[test]
fn files_that_continue_each_other_are_one_table() {
    for names in [
        ["part-0.csv", "part-1.csv"],
        ["2020-01.csv", "2020-03.csv"],
        ["batch=1/a.csv", "batch=2/a.csv"],
    ] {
        let description = describe_directory(&[(names[0], EARLY), (names[1], LATE)]);
        assert!(
            description.ends_with("| monthly: y 2020-01 [1.0, 2.0, 3.0, 4.0]"),
            "{description}"
        );
    }
    let separate = describe_directory(&[("gas.csv", EARLY), ("oil.csv", LATE)]);
    assert!(separate.ends_with("gas 2020-01 [1.0, 2.0]; oil 2020-03 [3.0, 4.0]"), "{separate}");
}

#[test]
fn hive_partitions_are_columns() {
    assert_eq!(
        describe_directory(&[
            ("city=New%20York/0.csv", EARLY),
            ("city=Oslo/0.csv", OTHER),
            ("notes/a.csv", "x")
        ]),
        "one table in 2 files: long | monthly: New York 2020-01 [1.0, 2.0]; Oslo 2020-01 [5.0, 6.0]"
    );
}

#[test]
fn an_error_in_a_part_names_the_part_and_its_own_line() {
    assert_eq!(
        describe_directory(&[("part-0.csv", EARLY), ("part-1.csv", &LATE.replace(",4", ",four"))]),
        "DIRECTORY, part-1.csv, line 3, column 2: `four` is not a number"
    );
}

#[test]
fn files_with_the_same_columns_and_other_values_are_a_panel() {
    let [early, other] = [EARLY, OTHER].map(|text| text.replace(",y", ",close"));
    for names in [["AAA", "BBB"], ["sku_200101", "sku_200102"]] {
        let files = names.map(|name| format!("{name}.csv"));
        assert_eq!(
            describe_directory(&[(&files[0], &early), (&files[1], &other)]),
            format!(
                "panel by file of 2: wide | monthly: {}/close 2020-01 [1.0, 2.0]; {}/close 2020-01 [5.0, 6.0]",
                names[0], names[1]
            )
        );
    }
}
