fn main() -> std::process::ExitCode {
    sapwood::cli::main()
}
