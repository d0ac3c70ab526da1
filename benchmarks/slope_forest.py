"""The baseline on heights: a random forest on each footprint's slope histogram, area and spread."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import geometry_mask
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict


def slope_forest(roofs: gpd.GeoDataFrame, target: str, dsm: Path) -> gpd.GeoDataFrame:
    """An inventory in which each fold is predicted from all the labels of the others."""
    with rasterio.open(dsm) as dataset:
        heights, transform = dataset.read(1, masked=True).filled(np.nan), dataset.transform
    slope = np.degrees(np.arctan(np.hypot(*np.gradient(heights, transform.a))))
    features = []
    for shape in roofs.geometry:
        inside = geometry_mask([shape], heights.shape, transform, invert=True)
        known = slope[inside & np.isfinite(slope)]
        shares = np.histogram(known, np.arange(0, 91, 5))[0] / max(len(known), 1)
        features.append([*shares, shape.area, np.nanstd(heights[inside])])
    forest = RandomForestClassifier(500, random_state=0)
    labels = roofs[target].to_numpy(str)
    predicted = cross_val_predict(
        forest, np.array(features), labels, groups=roofs.fold, cv=LeaveOneGroupOut()
    )
    return roofs[["geometry"]].assign(**{f"{target}_pred": predicted})
