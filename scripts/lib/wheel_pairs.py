"""The pairs that scripts/wheels tries, and a little work for each package."""

from __future__ import annotations

from typing import NamedTuple


class Package(NamedTuple):
    module: str
    work: str


class Pair(NamedTuple):
    """Each package is `name==version` from PyPI, or `name=version` from conda-forge."""

    python: str
    first: str
    second: str
    dependencies: str = ""


# The work runs after both imports. It must suit every version of the package in PAIRS.
PACKAGES = {
    "datatable": Package(
        "datatable",
        """
        frame = datatable.Frame(a=["weir", "dam"])
        assert frame[datatable.f.a.re_match("[u-w]e.+"), :].nrows == 1
        """,
    ),
    "deltalake": Package(
        "deltalake",
        """
        import pyarrow
        deltalake.write_deltalake("table", pyarrow.table({"a": [3, 4]}))
        assert len(deltalake.DeltaTable("table").files()) == 1
        """,
    ),
    "duckdb": Package(
        "duckdb",
        "assert duckdb.query('select max(range) * 1.5 from range(5)').fetchone() == (6,)",
    ),
    "grpcio-tools": Package(
        "grpc_tools.protoc",
        """
        with open("a.proto", "w") as source:
            source.write('syntax = "proto3"; message A { int32 b = 1; }')
        assert grpc_tools.protoc.main(["protoc", "-I.", "--python_out=.", "a.proto"]) == 0
        """,
    ),
    "hext": Package(
        "hext",
        """
        rule = hext.Rule("<img src=~/png$/ alt:name />")
        assert rule.extract(hext.Html('<img src="a.png" alt="weir">')) == [{"name": "weir"}]
        """,
    ),
    "highspy": Package(
        "highspy",
        """
        highs = highspy.Highs()
        highs.silent()
        highs.maximize(highs.addVariable(ub=7))
        assert highs.getObjectiveValue() == 7
        """,
    ),
    "lightgbm": Package(
        "lightgbm",
        """
        import numpy
        x = numpy.arange(300.0).reshape(-1, 1)
        booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, x[:, 0]))
        assert abs(booster.predict(x)[150] - 150) < 20
        """,
    ),
    "numpy": Package("numpy", "assert numpy.fft.fft(numpy.ones(4))[0] == 4"),
    "ortools": Package(
        "ortools.sat.python.cp_model",
        """
        from ortools.sat.python import cp_model
        model, solver = cp_model.CpModel(), cp_model.CpSolver()
        model.Maximize(model.NewIntVar(0, 7, "x"))
        assert solver.Solve(model) == cp_model.OPTIMAL and solver.ObjectiveValue() == 7
        """,
    ),
    "pyarrow": Package(
        "pyarrow",
        """
        import pyarrow.parquet
        table = pyarrow.Table.from_arrays([pyarrow.array([3, 4])], ["a"])
        pyarrow.parquet.write_table(table, "a.parquet")
        assert pyarrow.parquet.read_table("a.parquet").num_rows == 2
        """,
    ),
    "PyQt5": Package("PyQt5.QtCore", "assert PyQt5.QtCore.QUrl('file:///a/b').fileName() == 'b'"),
    "pytorch-cpu": Package("torch", "assert torch.ones(2, 2).mm(torch.ones(2, 2)).sum() == 8"),
    "ray": Package("ray", "assert len(ray.ObjectID.from_random().binary()) == 20"),
    "scipy": Package(
        "scipy.spatial",
        """
        import scipy.io
        assert scipy.spatial.KDTree([[0, 0], [5, 5]]).query([4, 4])[1] == 1
        scipy.io.mmwrite("a.mtx", [[0.25]])
        assert scipy.io.mmread("a.mtx")[0, 0] == 0.25
        """,
    ),
    "sentencepiece": Package(
        "sentencepiece", "assert sentencepiece.SentencePieceProcessor().this is not None"
    ),
    "shapely": Package("shapely.geometry", "assert shapely.geometry.box(0, 0, 2, 3).area == 6"),
    "SimpleITK": Package(
        "SimpleITK", "assert (SimpleITK.Image(4, 4, SimpleITK.sitkUInt8) + 7)[1, 1] == 7"
    ),
    "socketify": Package("socketify", "assert socketify.App().app"),
    "tensorflow": Package(
        "tensorflow",
        """
        v1 = getattr(tensorflow.compat, "v1", tensorflow)
        with v1.Graph().as_default(), v1.Session() as session:
            assert session.run(v1.reduce_sum([3, 4])) == 7
        """,
    ),
    "tesseract-robotics-nanobind": Package(
        "tesseract_robotics.tesseract_environment",
        """
        from tesseract_robotics.planning import Robot
        assert Robot.from_tesseract_support("abb_irb2400").get_link_names()
        """,
    ),
}
PACKAGES["tensorflow-cpu"] = PACKAGES["tensorflow"]

# Some clashes depend on the shared runtime's version, so every environment gets the same one.
RUNTIME = "libstdcxx=15.2.0"

PAIRS = [
    Pair("3.11", "hext==1.0.11", "scipy==1.14.1", "numpy==2.2.6"),
    Pair("3.11", "hext==1.0.11", "duckdb==1.0.0"),
    Pair("3.11", "socketify==0.0.27", "duckdb==1.0.0"),
    Pair("3.11", "socketify==0.0.27", "hext==1.0.11"),
    Pair("3.11", "shapely==1.8.5", "duckdb==0.6.0", "numpy==1.26.4"),
    Pair("3.11", "grpcio-tools==1.71.0", "ortools==9.12.4544", "numpy==2.2.6 pandas==2.2.3"),
    Pair("3.11", "highspy==1.13.1", "ortools==9.15.6755", "numpy==2.2.6 pandas==2.2.3"),
    Pair("3.11", "deltalake==0.9.0", "pyarrow==12.0.0", "numpy==1.26.4"),
    Pair("3.11", "PyQt5==5.15.9", "scipy=1.16.3"),
    Pair("3.12", "numpy==2.2.6", "tesseract-robotics-nanobind==0.35.0.5"),
    Pair("3.6", "datatable==0.10.1", "lightgbm==2.3.1", "numpy==1.19.5 scipy==1.5.4"),
    Pair("3.6", "sentencepiece==0.1.0", "tensorflow==1.10.1", "numpy==1.14.5 protobuf==3.6.1"),
    Pair("3.6", "pyarrow==0.13.0", "tensorflow==1.13.1", "numpy==1.16.6 protobuf==3.7.1"),
    Pair("3.6", "pyarrow==0.16.0", "ray==0.8.2", "numpy==1.19.5 protobuf==3.11.3"),
    Pair("3.7", "pytorch-cpu=1.1.0", "pyarrow==0.16.0"),
    Pair("3.7", "pytorch-cpu=1.1.0", "datatable==0.10.1"),
    Pair("3.6", "SimpleITK==2.0.0", "tensorflow-cpu==2.3.1", "numpy==1.18.5 protobuf==3.13.0"),
]
