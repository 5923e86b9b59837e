//! The `graveyard` command.

fn main() -> std::process::ExitCode {
    graveyard::cli::run_command_line(graveyard::models::Catalogue::default())
}
