//! Runs and times code on the host, under QEMU or on a remote board.
