import pandas as pd
import shapely

from roofsight_metrics.detection import match_outlines


def test_the_matcher_reproduces_spacenets_counts(real_data):
    folder, counts = real_data / "spacenet-metric", {}
    truth, found = (pd.read_csv(folder / f"SN2_sample_{name}.csv") for name in ("truth", "preds"))
    for image in truth.ImageId.unique():
        true, drawn = (
            shapely.from_wkt(t.PolygonWKT_Pix[t.ImageId == image].to_numpy())
            for t in (truth, found)
        )
        true, drawn = (shapely.buffer(s[shapely.area(s) >= 20], 0) for s in (true, drawn))
        hits = (match_outlines(true, drawn) >= 0).sum()
        counts[image] = [hits, len(drawn) - hits, len(true) - hits]
    reference = pd.read_csv(folder / "SN2_test_results_full.csv", index_col="imageID")
    assert counts == reference[["TruePos", "FalsePos", "FalseNeg"]].T.to_dict("list")
    by_city = pd.DataFrame(counts).T.groupby(lambda image: image.split("_")[2]).sum()
    assert by_city.T.to_dict("list") == {"Khartoum": [52, 55, 75], "Vegas": [35, 2, 7]}
