//! Allocates in some threads and frees in another, with ordinary and with large alignments.
use std::{collections::BTreeMap, sync::mpsc, thread};

#[repr(align(4096))]
struct Page([u8; 4096]);

fn main() {
    let (sender, receiver) = mpsc::channel();
    for seed in 0..4usize {
        let sender = sender.clone();
        thread::spawn(move || {
            for i in 0..2000 {
                let page = Box::new(Page([i as u8; 4096]));
                sender.send((format!("{}", seed * i).repeat(i % 50), page)).unwrap();
            }
        });
    }
    drop(sender);
    let mut sums = BTreeMap::new();
    for (text, page) in receiver {
        *sums.entry(text.len()).or_insert(0usize) += page.0[4095] as usize;
    }
    println!("{:?}\ndone", sums);
}
