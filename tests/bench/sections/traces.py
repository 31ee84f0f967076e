"""Allocation traces, replayed through memweir on the simulated GPU."""

import statistics
from pathlib import Path

import synthetic
from harness import build, memweir_library, need
from replay import MIB, read_folder, replay, tight_card


def add_options(parser):
    group = parser.add_argument_group("traces")
    group.add_argument(
        "--traces", type=Path, metavar="FOLDER", help="replay its *.trace, .trace.xz and .trace.gz"
    )
    group.add_argument(
        "--variants", action="store_true", help="also replay each trace scaled and shuffled"
    )
    group.add_argument("--busy", action="store_true", help="leave a kernel pending on each block")
    group.add_argument(
        "--memweir",
        action="append",
        default=[],
        metavar="OPTION",
        help="pass this to memweir, as in --memweir=--cache=1G; may be repeated",
    )
    group.add_argument(
        "--card",
        choices=("plain", "live"),
        default="plain",
        help="size the tight card by the footprint without memweir (default), or by peak live",
    )
    group.add_argument(
        "--card-margin",
        type=float,
        default=1,
        metavar="PERCENT",
        help="the tight card is this much larger, plus 16 MiB (default: %(default)s)",
    )


def with_variants(trace):
    scaled = [synthetic.scaled(trace, factor) for factor in (0.3, 3.7)]
    return [trace, *scaled, synthetic.shuffled(trace)]


def run(_rounds, options):
    print("\nTraces: replayed in a real process on the SIMULATED GPU. These are counts, not times.")
    if options.traces:
        traces = read_folder(options.traces)
    else:
        print("No --traces FOLDER was given, so these are the project's own synthetic traces.")
        traces = [synthetic.make(shape) for shape in synthetic.SHAPES]
    if options.variants:
        traces = [variant for trace in traces for variant in with_variants(trace)]

    simulator = need("simulator")
    headers = ["-isystem", need("cuda-headers"), "-I", Path(__file__).parents[2] / "sim"]
    plain = [build("replay", "replay.c", *headers, simulator / "libcuda.so.1")]
    plain += ["busy"] if options.busy else []
    cached = [memweir_library().with_name("memweir"), *options.memweir, *plain]

    basis = "peak live" if options.card == "live" else "the footprint without memweir"
    print("served: requests of the second half that made no driver call")
    print("bound:  the larger of 1.5 x peak live and peak live + 256 MiB")
    print("        Both are taken on a card of four times the bound, and at least 8 GiB.")
    print(f"tight:  a card of {basis} + {options.card_margin:g}% + 16 MiB")
    print(f"\n  {'':<32}{'peak live':>10}{'':>8}{'footprint over':>17}")
    print(f"  {'trace':<32}{'MiB':>10}{'served':>8}{'live':>9}{'bound':>8}   on the tight card")
    shares = []
    for trace in traces:
        needed = trace.peak_live
        if options.card == "plain":
            needed = replay(trace, plain, simulator).footprint
        roomy = replay(trace, cached, simulator)
        tight = replay(trace, cached, simulator, tight_card(needed, options.card_margin))
        shares.append(roomy.served)
        print(
            f"  {ascii(trace.name)[1:-1]:<32}{trace.peak_live / MIB:>10.0f}{roomy.served:>8.1%}"
            f"{roomy.footprint / trace.peak_live:>9.3f}{roomy.footprint / trace.bound:>8.3f}   "
            + (f"completes, {tight.served:.1%} served" if tight.completed else "OUT OF MEMORY")
            + ("" if roomy.completed else "; OUT OF MEMORY on the roomy card")
        )
    print(f"  served: {min(shares):.1%} at least, {statistics.mean(shares):.1%} on average")
