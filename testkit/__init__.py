"""What the tests and the scripts share: a proxy rig, faulty replies, strict readers and the fuzzer."""
