fn main() -> std::process::ExitCode {
    kdoctor::run(std::env::args_os())
}
