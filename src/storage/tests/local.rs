use crate::storage::{Address, Storage};

#[test]
fn scattered_rows_are_read_alike_with_a_ring_and_without_and_warm_or_cold() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = 4u64 << 20;
    let path = folder.path().join("rows");
    let byte = |at: u64| (at % 251) as u8;
    std::fs::write(&path, Vec::from_iter((0..bytes).map(byte))).unwrap();
    std::fs::File::open(&path).unwrap().sync_all().unwrap();
    let offsets = Vec::from_iter((0..700).map(|row| 13 + row * 5003));
    let expected = Vec::from_iter(offsets.iter().flat_map(|&at| (at..at + 90).map(byte)));
    // With one file open at a time there is no descriptor for a ring.
    for (max_open, is_half_cold) in [(64, false), (64, true), (1, false), (1, true)] {
        if is_half_cold {
            // Where `dd` lacks these flags, the file stays warm.
            let drop_half = ["bs=1M", "skip=2", "count=0", "iflag=nocache", "status=none"];
            let mut dd = std::process::Command::new("dd");
            dd.arg(format!("if={}", path.display())).args(drop_half).output().unwrap();
        }
        let storage = Storage::new(max_open, 0);
        let mut out = vec![0; expected.len()];
        let mut file = storage.open(&Address::local(path.clone()), None).unwrap();
        file.read_rows(&offsets, &mut out).unwrap();
        assert!(out == expected, "{max_open} open, half cold: {is_half_cold}");

        let mut past_the_end = offsets.clone();
        past_the_end[400] = bytes - 10;
        assert!(file.read_rows(&past_the_end, &mut out).unwrap_err().to_string().contains("rows"));
    }
}
