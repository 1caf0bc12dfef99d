"""Tools that train, test and apply yield models."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..learning.config import AUTO, MODALITIES, MODELS, SINGLE_NETWORKS, ModelConfig
from .conditions import Condition, given, one_of
from .declaration import Kind, Parameter, Result, Tool, only
from .farm import FIELD_PARAMETERS
from .imagery import CATALOGUE
from .shared import FARM, SCHEDULER, SEASON_FILTERS, SEASON_IDS, SEED, optional_boundaries

MODEL_SUFFIX = ".safetensors"


def _for_models(uses: Callable[[ModelConfig], bool]) -> tuple[Condition]:
    return (one_of("model", *(name for name in MODELS if uses(ModelConfig(model=name)))),)


_NETWORK = _for_models(lambda config: config.model != AUTO)
_ENSEMBLE = _for_models(lambda config: config.ensemble_size > 1)
_CONV_LSTM = _for_models(lambda config: config.network == "3d-convlstm")

TRAINING_FARM = replace(
    FARM,
    help="A farm whose seasons have imagery and yield maps or weighed totals, or a folder with "
    "24-step files of the YieldSAT dataset. Maps that a person labelled bad are left out unless "
    "`labels` asks for them.",
)
MODEL = Parameter(
    "model",
    Kind.CHOICE,
    "Model",
    "auto suits a farm of any size, forecasts in season and needs no tuning. The others are the "
    "paper's networks: on Sentinel-2 alone, or with weather, soil and terrain (-fusion, aff, "
    "mmgf), and each as a deep ensemble.",
    choices=MODELS,
    default=AUTO,
)
DEVICE = Parameter(
    "device",
    Kind.CHOICE,
    "Device",
    "auto takes an NVIDIA GPU, then Apple's from the M3 on, then the processor. A GPU is first "
    "checked against the processor, and is used only if their values agree.",
    choices=("auto", "cpu", "cuda", "mps"),
    default="auto",
    advanced=True,
)
LEVEL = Parameter(
    "level",
    Kind.NUMBER,
    "Interval level (%)",
    "The share of true values that should lie between the lower and upper bound.",
    default=90,
    minimum=50,
    maximum=99,
    advanced=True,
)
SPLIT = Parameter(
    "split",
    Kind.CHOICE,
    "Hold out",
    "field: groups of fields, spread over the clients. year: one year at a time. forward: each "
    "year is forecast from earlier years only, as in practice. region: one client at a time.",
    choices=("field", "year", "forward", "region"),
    default="field",
    multiple=True,
)
FOLDS = Parameter(
    "folds",
    Kind.INTEGER,
    "Field folds",
    "How many groups of fields. With fewer fields, each is held out by itself.",
    default=10,
    minimum=2,
    when=(one_of("split", "field", "auto"),),
)
CONFIG = (
    Parameter(
        "inputs",
        Kind.CHOICE,
        "Further inputs",
        "What auto and the fusion models may use besides Sentinel-2. Empty offers all that the "
        "seasons have; sentinel2 alone offers nothing more.",
        choices=("sentinel2", *MODALITIES),
        optional=True,
        multiple=True,
        advanced=True,
        when=_for_models(lambda config: config.fusion != "none"),
    ),
    *(
        Parameter(
            name,
            Kind.INTEGER,
            label,
            text,
            default=getattr(ModelConfig, name),
            minimum=least,
            maximum=most,
            advanced=True,
            when=when,
        )
        for name, label, text, least, most, when in (
            ("members", "Ensemble members", "Networks in a deep ensemble.", 2, 50, _ENSEMBLE),
            (
                "epochs",
                "Most epochs",
                "Fewer once a network no longer improves.",
                1,
                1000,
                _NETWORK,
            ),
            ("kernel", "ConvLSTM kernel", "An odd width; the paper's is 9.", 1, 9, _CONV_LSTM),
            ("channels", "ConvLSTM channels", "The paper's has 64.", 4, 256, _CONV_LSTM),
        )
    ),
    Parameter(
        "memory",
        Kind.NUMBER,
        "Memory for samples (GB)",
        "Beyond this, auto samples the pixels, and a network reads them in parts.",
        default=ModelConfig.memory,
        minimum=0.001,
        advanced=True,
    ),
    SEED,
    DEVICE,
)
METRICS = (
    Result("pixel_r2", Kind.NUMBER, "Held-out pixel R²"),
    Result("pixel_rmse", Kind.NUMBER, "Held-out pixel RMSE (t/ha)"),
    Result("field_r2", Kind.NUMBER, "Held-out field R²"),
    Result("field_rmse", Kind.NUMBER, "Held-out field RMSE (t/ha)"),
    Result("within_r2", Kind.NUMBER, "Held-out within-field R²"),
)

TRAIN = Tool(
    id="train",
    group="Model",
    title="Train a yield model",
    help="Learns yield from a farm's maps or weighed totals and from what was observed before each "
    "harvest. It says how far off it is on held-out fields and years, and whether it beats each "
    "field's own past average. It needs at least three fields.",
    parameters=(
        TRAINING_FARM,
        MODEL,
        Parameter(
            "output",
            Kind.NEW_FILE,
            "Model file",
            "Holds all that prediction needs.",
            suffix=MODEL_SUFFIX,
        ),
        *SEASON_FILTERS,
        *CONFIG,
    ),
    results=(
        Result("seasons", Kind.INTEGER, "Seasons trained on"),
        Result("summary", Kind.TEXT, "Held-out skill in words"),
        *METRICS,
    ),
    runs="workflows.model:train",
)

EVALUATE = Tool(
    id="evaluate",
    group="Model",
    title="Evaluate models",
    help="Trains each model once per fold and scores it on the seasons that were held out. Writes "
    "report.html, metrics.json, predictions.parquet and a layer of the held-out pixels. To resume "
    "a stopped evaluation, run it again with the same folder.",
    parameters=(
        TRAINING_FARM,
        replace(MODEL, label="Models", multiple=True),
        replace(
            SPLIT,
            help=f"{SPLIT.help} auto: forward if `as_of` is set and the farm has the years for it, "
            "otherwise field.",
            choices=(*SPLIT.choices, "auto"),
            default="auto",
        ),
        FOLDS,
        Parameter(
            "as_of",
            Kind.TEXT,
            "Forecast as of (month-day)",
            "Score forecasts made on this day of each season, such as 05-15. Empty scores "
            "predictions made at harvest.",
            optional=True,
        ),
        Parameter("output", Kind.NEW_FOLDER, "Evaluation folder", "For the report and its data."),
        Parameter(
            "separately",
            Kind.FLAG,
            "Each country and crop apart",
            "Train and test a model for each pair, as the paper does.",
            default=False,
            advanced=True,
        ),
        Parameter(
            "through_season",
            Kind.FLAG,
            "Skill through the season",
            "Also score forecasts from 20 to 160 days before harvest. Without them it is faster.",
            default=True,
            advanced=True,
        ),
        Parameter(
            "panels",
            Kind.TEXT,
            "Fields to draw",
            "Names of fields or seasons whose maps and errors the report shows, or all. Empty "
            "shows a typical one, the best and the worst.",
            names=True,
            optional=True,
            multiple=True,
            advanced=True,
        ),
        LEVEL,
        *SEASON_FILTERS,
        *CONFIG,
        SCHEDULER,
    ),
    results=(
        Result("report", Kind.FILE, "Report"),
        Result("held_out", Kind.LAYER, "Held-out predictions", style="held_out"),
        *METRICS,
    ),
    runs="workflows.model:evaluate",
)

PREDICT = Tool(
    id="predict",
    group="Model",
    title="Predict yield",
    help="Predicts or forecasts each 10 m pixel of a farm's seasons, or of field boundaries. "
    "It first downloads what the boundaries or the farm's standing crops lack. Pixels, field "
    "means and totals get intervals. "
    "Without a model it forecasts from the client's past harvests, or from a typical yield. "
    "Each season of a farm also keeps its predictions, for the docks and the client pack.",
    parameters=(
        Parameter(
            "model",
            Kind.FILE,
            "Model file",
            "From train. Empty forecasts from the client's own maps and weighed totals.",
            suffix=MODEL_SUFFIX,
            optional=True,
        ),
        replace(
            FARM,
            help="The farm to predict. With `input`, it keeps those fields and their downloads.",
            optional=True,
        ),
        optional_boundaries(
            "input",
            "Polygons to predict instead of the farm's seasons, each with a crop and a date.",
        ),
        *only(given("input"), *FIELD_PARAMETERS),
        Parameter(
            "typical_yield",
            Kind.NUMBER,
            "Typical yield (t/ha)",
            "For fields with no past, all of one crop. A boundary's attribute typical_yield takes "
            "its place.",
            optional=True,
            minimum=0.01,
        ),
        Parameter(
            "as_of",
            Kind.DATE,
            "Forecast as of",
            "Forecast from what was known on this day. Empty takes today.",
            optional=True,
        ),
        Parameter(
            "output",
            Kind.NEW_RASTER,
            "Predicted yield",
            "Each client's latest crop year. Bands: yield, lower and upper in t/ha at standard "
            "moisture, and novelty, above 1 where the inputs lie outside the training data.",
            style="yield",
        ),
        Parameter(
            "table",
            Kind.NEW_LAYER,
            "Field table",
            "For each season: area, mean t/ha and tonnes with their intervals, the field's own "
            "past average, what the forecast rests on, and any flags.",
            geometry="polygon",
            optional=True,
            style="boundary",
        ),
        LEVEL,
        # In plain view, since the farm dock fills it in.
        replace(SEASON_IDS, advanced=False, when=(given("farm"),)),
        *(parameter for parameter in SEASON_FILTERS if parameter.name != "labels"),
        CATALOGUE,
        *only(given("model"), DEVICE),
        SCHEDULER,
    ),
    results=(
        Result("seasons", Kind.INTEGER, "Seasons predicted"),
        Result("refused", Kind.INTEGER, "Seasons refused"),
        Result("tonnes", Kind.NUMBER, "Tonnes on the raster's fields"),
    ),
    runs="workflows.predict:predict",
)

# This tool makes an ensemble of any network, and follows it over several epochs.
_EVERY_ENSEMBLE: dict[str, Any] = {"members": {"when": ()}, "epochs": {"minimum": 2}}

ANALYSE_ENSEMBLE = Tool(
    id="analyse_ensemble",
    group="Model",
    title="Analyse an ensemble's diversity",
    help="Trains a deep ensemble for each fold and shows how its members differ: the cosine "
    "similarity of their weights over the epochs, their paths through weight space with the loss, "
    "and a t-SNE of the weights by fold.",
    parameters=(
        TRAINING_FARM,
        replace(MODEL, help="The members' network.", choices=SINGLE_NETWORKS, default="lstm"),
        SPLIT,
        FOLDS,
        Parameter("output", Kind.NEW_FILE, "Report", "One HTML page.", suffix=".html"),
        *SEASON_FILTERS,
        *(replace(parameter, **_EVERY_ENSEMBLE.get(parameter.name, {})) for parameter in CONFIG),
    ),
    results=(
        Result("within_folds", Kind.NUMBER, "Mean cosine similarity within a fold"),
        Result("between_folds", Kind.NUMBER, "Mean cosine similarity between folds"),
    ),
    runs="workflows.model:analyse_ensemble",
)

TOOLS = (TRAIN, EVALUATE, PREDICT, ANALYSE_ENSEMBLE)
