// The host gives these imports to the plugin when it runs.
export default { external: [/^fuzz-host:/] };
