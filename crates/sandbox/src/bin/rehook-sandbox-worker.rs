//! A worker without the rest of Rehook, for tests.

fn main() -> std::process::ExitCode {
    rehook_sandbox::worker_main()
}
