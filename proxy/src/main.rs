fn main() -> std::process::ExitCode {
    fillgate::run()
}
