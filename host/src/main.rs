fn main() {
    fuzz_host::plugin::serve_if_worker();
}
