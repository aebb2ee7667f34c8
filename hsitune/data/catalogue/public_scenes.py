"""The public scenes: their files, classes, credit and published splits.

The hashes were taken from copies in public repositories; the publishers give none.
"""

from dataclasses import dataclass

from hsitune.data.catalogue.downloads import Download

Part = tuple[Download, str]  # a file, and the variable in it or ""


@dataclass(frozen=True)
class FixedSplit:
    names: tuple[str, ...]
    train: Part
    test: Part
    order: tuple[int, ...] | None = None  # the scene's id for each of the masks' classes, if they differ


@dataclass(frozen=True)
class Entry:
    folder: str  # in the cache
    shape: tuple[int, int, int]
    credit: str
    cube: Part | None  # None for the copy inside tensorly
    labels: Part | None = None  # None: tensorly's, or else both masks of the split together
    classes: tuple[str, ...] = ()  # from id 1
    lidar: Part | None = None
    split: FixedSplit | None = None
    note: str = ""


def _ehu(path: str, key: str, sha256: str | None, *mirrors: str) -> Part:
    name = path.rpartition("/")[2]
    urls = (f"https://www.ehu.eus/ccwintco/uploads/{path}", *(f"{mirror}/{name}" for mirror in mirrors))
    return Download(name, sha256, urls), key


def _at(folder: str, name: str, key: str, sha256: str | None) -> Part:
    return Download(name, sha256, (f"{folder}/{name}",)), key


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


_DANAROTH = "https://huggingface.co/datasets/danaroth"
_HYBRIDSN = "https://github.com/gokriznastic/HybridSN/raw/master/data"
_PINES = f"{_DANAROTH}/indian_pines/resolve/main"
_SALINAS = f"{_DANAROTH}/salinas/resolve/fc368ffdddd47bed4a3266218f5d315fafd49cb3"
_SALINAS_MIRRORS = _SALINAS, "https://zenodo.org/records/15771735/files", _HYBRIDSN
_PAVIA = f"{_DANAROTH}/pavia/resolve/8582000f3769db8e19720efabd0692ad2edfde41"
_BOTSWANA = f"{_DANAROTH}/botswana/resolve/main"
_KSC = "https://www.ehu.es/ccwintco/uploads"
_HONG = "https://github.com/danfenghong/IEEE_TGRS_GCN/raw/d53879216c/DataGeneration_Functions"
_MHAUT = "https://github.com/mhaut/HSI-datasets/raw/29efb503bd/Classification"
_TRENTO = "https://github.com/tyust-dayu/Trento/raw/b4afc449ce5d6936ddc04fe267d86f9f35536afd"
_TRENTO_SPLIT = "https://github.com/weiweisong415/MGMNet/raw/5e771bcb3f3f9d93145179bccc83edba6b272bc7/data/Trento"
_QINGYUN = "https://zenodo.org/record/8223066/files"
_WHU = "https://rsidea.whu.edu.cn/resource_WHUHi_sharing.htm"

_HOUSTON_ZIP = Download(
    "houston2013-mmr.zip",
    "7a2d719d12f49f1984e6f28821254cd6b217ba85599780a093ed3388ae1fd762",
    ("https://github.com/songyz2019/rs-fusion-datasets-dist/releases/download/v1.0.0/houston2013-mmr.zip",),
)
_HOUSTON_MASKS, _ = _at(
    _MHAUT, "houston_gt.mat", "", "ebe2438dcc6526bcbb63b5b98009f88de2b8c4a40b5d4c2b2bcd91808aa4e76f"
)
_MUUFL, _ = _at(
    "https://github.com/GatorSense/MUUFLGulfport/raw/v0.1/MUUFLGulfportSceneLabels",
    "muufl_gulfport_campus_1_hsi_220_label.mat",
    "",
    "69420a72866dff4a858ae503e6e2981af46f406a4ad8f4dd642efa43feb59edc",
)
_DC_ZIP, _ = _at(
    "https://engineering.purdue.edu/~biehl",
    "Hyperspectral_Project.zip",
    "",
    "19c3210145afffc3293a2d62a3af43741323f9be867b80c20abdd1afa2e629a4",
)

_PINES_CREDIT = "Baumgardner, Biehl and Landgrebe (2015), Purdue University, doi:10.4231/R7RX991C; CC BY 3.0."
_PINES_CLASSES = _names(
    "Alfalfa, Corn-notill, Corn-mintill, Corn, Grass-pasture, Grass-trees, Grass-pasture-mowed, Hay-windrowed, Oats, "
    "Soybean-notill, Soybean-mintill, Soybean-clean, Wheat, Woods, Buildings-Grass-Trees-Drives, Stone-Steel-Towers"
)
_PINES_SPLIT = FixedSplit(
    ("hong", "fixed"),
    _at(_HONG, "IndianTR123_temp123.tif", "", "9f7cb2caea985577c11bbeea1086c9348aa067ab7e3825d2fa671508b4ae6684"),
    _at(_HONG, "IndianTE123_temp123.tif", "", "f7a8e34026ce97a4a21918441f7b03dba0718f63ff2619d1a35dcaa33da24ad3"),
    order=(2, 3, 4, 5, 6, 8, 10, 11, 12, 13, 14, 15, 16, 1, 7, 9),
)
_VIA_EHU = "distributed by the University of the Basque Country (UPV/EHU)."
_SALINAS_CREDIT = f"AVIRIS over Salinas Valley, California; {_VIA_EHU}"
_SALINAS_CLASSES = _names(
    "Broccoli weeds 1, Broccoli weeds 2, Fallow, Fallow rough plow, Fallow smooth, Stubble, Celery, Grapes untrained, "
    "Soil vineyard develop, Corn senesced weeds, Lettuce romaine 4wk, Lettuce romaine 5wk, Lettuce romaine 6wk, "
    "Lettuce romaine 7wk, Vineyard untrained, Vineyard vertical trellis"
)
_SALINAS_LABELS = _ehu(
    "f/fa/Salinas_gt.mat",
    "salinas_gt",
    "ecfab4d31ef5553f097943235d8ea502038eb4a2067b2ad10b33e37c949955e2",
    *_SALINAS_MIRRORS,
)
_SALINAS_A_LABELS = _ehu(
    "a/aa/SalinasA_gt.mat", "salinasA_gt", "17814c1d3296c0e29b27f320f2c4174d2a68adb87e376abe78f02923e2c2e454", _SALINAS
)
_PAVIA_CREDIT = f"ROSIS over Pavia, Italy, from P. Gamba; {_VIA_EHU}"

SCENES = {
    "indian_pines": Entry(
        "indian_pines", (145, 145, 200), _PINES_CREDIT, None, None, _PINES_CLASSES, split=_PINES_SPLIT
    ),
    "indian_pines_220": Entry(
        "indian_pines",
        (145, 145, 220),
        _PINES_CREDIT,
        _ehu(
            "2/22/Indian_pines.mat",
            "indian_pines",
            "fd6498950de76fb68680e335d30dae63f2337be8ba4b3ab8aa8dbb7b36cff273",
            _PINES,
        ),
        _ehu(
            "c/c4/Indian_pines_gt.mat",
            "indian_pines_gt",
            "65c4687a8ab04f6da4789799bc3bc4f6e88bccac3ed6a2e6ae367e5e6b9e429c",
            _PINES,
            _HYBRIDSN,
        ),
        _PINES_CLASSES,
        split=_PINES_SPLIT,
    ),
    "salinas": Entry(
        "salinas",
        (512, 217, 204),
        _SALINAS_CREDIT,
        _ehu(
            "a/a3/Salinas_corrected.mat",
            "salinas_corrected",
            "5ec1c0d22f56d18ecd336f8e35735863c0f160682e04e0c18ef3f89a3334d87d",
            *_SALINAS_MIRRORS,
        ),
        _SALINAS_LABELS,
        _SALINAS_CLASSES,
    ),
    "salinas_224": Entry(
        "salinas",
        (512, 217, 224),
        _SALINAS_CREDIT,
        _ehu("f/f1/Salinas.mat", "salinas", None, _SALINAS),
        _SALINAS_LABELS,
        _SALINAS_CLASSES,
    ),
    "salinas_a": Entry(
        "salinas_a",
        (83, 86, 204),
        _SALINAS_CREDIT,
        _ehu(
            "1/1a/SalinasA_corrected.mat",
            "salinasA_corrected",
            "d75684ed3ab71a1024cee0f9db9061f50a3523a92ff5edfbbb1eed976b9f1721",
            _SALINAS,
        ),
        _SALINAS_A_LABELS,
        _SALINAS_CLASSES,
    ),
    "salinas_a_224": Entry(
        "salinas_a",
        (83, 86, 224),
        _SALINAS_CREDIT,
        _ehu("d/df/SalinasA.mat", "salinasA", None, _SALINAS),
        _SALINAS_A_LABELS,
        _SALINAS_CLASSES,
    ),
    "pavia_university": Entry(
        "pavia_university",
        (610, 340, 103),
        _PAVIA_CREDIT,
        _ehu(
            "e/ee/PaviaU.mat",
            "paviaU",
            "28447fa87f7a5797845e9a189c0da85e23b1d06a4ba7361e5ff44efbf834d2fb",
            _PAVIA,
            _HYBRIDSN,
        ),
        _ehu(
            "5/50/PaviaU_gt.mat",
            "paviaU_gt",
            "23f6a426928f9b32984adffe659e29f554f9fb6c93b5a107528d308d5087a829",
            _PAVIA,
            _HYBRIDSN,
        ),
        _names(
            "Asphalt, Meadows, Gravel, Trees, Painted metal sheets, Bare soil, Bitumen, Self-blocking bricks, Shadows"
        ),
        split=FixedSplit(
            ("fixed", "hong"),
            _at(_MHAUT, "TRpavia_fixed.mat", "", "9eb125761f65b562f4b33c48af45131c9bdf26cb5eaa50cecf744873033a063b"),
            _at(_MHAUT, "TSpavia_fixed.mat", "", "da9aa60e63079f2743fe9c435e00ed88a7fb2d7171c8cce7a18a6d2faab12e4e"),
        ),
    ),
    "pavia_centre": Entry(
        "pavia_centre",
        (1096, 715, 102),
        _PAVIA_CREDIT,
        _ehu("e/e3/Pavia.mat", "pavia", "b60341da323fd271cd97dd6d7a69514d385ccd7fdfc5a60c4ff5994b047f152e", _PAVIA),
        _ehu(
            "5/53/Pavia_gt.mat", "pavia_gt", "7eb54ab81b404dd3ae572e6d0ec211595029e5a847bec2cfb8f9e72d07066b69", _PAVIA
        ),
        _names("Water, Trees, Asphalt, Self-blocking bricks, Bitumen, Tiles, Shadows, Meadows, Bare soil"),
        note="Sources disagree on the names of Pavia Centre's classes 3 to 9. data.classes replaces them.",
    ),
    "ksc": Entry(
        "ksc",
        (512, 614, 176),
        f"AVIRIS over Kennedy Space Center, Florida; {_VIA_EHU}",
        _ehu("2/26/KSC.mat", "KSC", "b1ad011cfdb65c853e4f9f6108ca4774467d87f90a5c23b74ff3a2984a3b4786", f"{_KSC}/2/26"),
        _ehu(
            "a/a6/KSC_gt.mat",
            "KSC_gt",
            "a1d6ab9293691006bd4d9742d1a1e1c141b1aaa5fbc5fa128b33c1d09038510b",
            f"{_KSC}/a/a6",
        ),
        _names(
            "Scrub, Willow swamp, Cabbage palm hammock, Cabbage palm/oak hammock, Slash pine, Oak/broadleaf hammock, "
            "Hardwood swamp, Graminoid marsh, Spartina marsh, Cattail marsh, Salt marsh, Mud flats, Water"
        ),
    ),
    "botswana": Entry(
        "botswana",
        (1476, 256, 145),
        f"Hyperion over the Okavango Delta; {_VIA_EHU}",
        _ehu(
            "7/72/Botswana.mat",
            "Botswana",
            "f1603903c844cdc2980550b0180688e8e1a72d4292595d1120e1dec2a80a91c7",
            _BOTSWANA,
        ),
        _ehu(
            "5/58/Botswana_gt.mat",
            "Botswana_gt",
            "668394905e10e629c16584bfd02b0f533b96d6ba18a63274a94ff3a77126a887",
            _BOTSWANA,
        ),
        _names(
            "Water, Hippo grass, Floodplain grasses 1, Floodplain grasses 2, Reeds, Riparian, Firescar, "
            "Island interior, Acacia woodlands, Acacia shrublands, Acacia grasslands, Short mopane, Mixed mopane, "
            "Exposed soils"
        ),
    ),
    "longkou": Entry(
        "longkou",
        (550, 400, 270),
        "WHU-Hi-LongKou, from the RSIDEA group, Wuhan University.",
        (
            Download(
                "WHU_Hi_LongKou.mat", "4ef90f2222128245b8fc5c9c6003dfc37f43569991190eb32fcc8a3753430634", page=_WHU
            ),
            "WHU_Hi_LongKou",
        ),
        (
            Download(
                "WHU_Hi_LongKou_gt.mat", "b5a3634dc31a907ea6e60192ad7cd2b7946453ec57526ea7724941d8c1078178", page=_WHU
            ),
            "WHU_Hi_LongKou_gt",
        ),
        _names(
            "Corn, Cotton, Sesame, Broad-leaf soybean, Narrow-leaf soybean, Rice, Water, Roads and houses, Mixed weed"
        ),
    ),
    "houston2013": Entry(
        "houston2013",
        (349, 1905, 144),
        "NCALM, University of Houston, and the 2013 IEEE GRSS Data Fusion Contest; their terms are at "
        "machinelearning.ee.uh.edu/?page_id=459.",
        (
            Download(
                "HSI.mat", "6a0edba3c224df411623ed5774fc34e91929ab341709859b2f56cc38dbb3c6fd", archive=_HOUSTON_ZIP
            ),
            "HSI",
        ),
        classes=_names(
            "Healthy grass, Stressed grass, Synthetic grass, Trees, Soil, Water, Residential, Commercial, Road, "
            "Highway, Railway, Parking lot 1, Parking lot 2, Tennis court, Running track"
        ),
        lidar=(
            Download(
                "LiDAR.mat", "7aa956e7c371fd29a495f0cb9bb8f572aaa4065fcfeda2b3e854a5cef74b35ad", archive=_HOUSTON_ZIP
            ),
            "LiDAR",
        ),
        split=FixedSplit(
            ("official", "fixed", "hong"), (_HOUSTON_MASKS, "houston_gt_tr"), (_HOUSTON_MASKS, "houston_gt_te")
        ),
    ),
    "trento": Entry(
        "trento",
        (166, 600, 63),
        "Trento, Italy; the copy at github.com/tyust-dayu/Trento states no terms.",
        _at(_TRENTO, "Italy_hsi.mat", "data", "7b965fd405314b5c91451042e547a1923be6f5a38c6da83969032cff79729280"),
        _at(_TRENTO, "allgrd.mat", "mask_test", "7e3fb2a2ea22c2661dfc768db3cb93c9643b324e7e64fadedfa57f5edbf1818f"),
        _names("Apple trees, Buildings, Ground, Woods, Vineyard, Roads"),
        _at(_TRENTO, "Italy_lidar.mat", "data", "a04dc90368d6a7b4f9d3936024ba9fef4105456c090daa14fff31b8b79e94ab1"),
        FixedSplit(
            ("fixed", "hong"),
            _at(_TRENTO_SPLIT, "TRLabel.mat", "", "593976a1bef4edf06ec543926811509f997454557aa9313ed6165b3012c26e07"),
            _at(_TRENTO_SPLIT, "TSLabel.mat", "", "629ae33464907098cacf58549996711bf7079f036946f9208fde8a67842ab499"),
        ),
    ),
    "muufl": Entry(
        "muufl",
        (325, 220, 64),
        "MUUFL Gulfport: Gader et al. (2013), with labels by Du and Zare (2017); MIT licence.",
        (_MUUFL, "hsi.Data"),
        (_MUUFL, "hsi.sceneLabels.labels"),
        _names(
            "Trees, Mostly grass, Mixed ground surface, Dirt and sand, Road, Water, Building shadow, Buildings, "
            "Sidewalk, Yellow curb, Cloth panels"
        ),
        (_MUUFL, "hsi.Lidar[0].z"),
    ),
    "dc_mall": Entry(
        "dc_mall",
        (1280, 307, 191),
        "HYDICE over the Washington DC Mall; distributed by L. Biehl, Purdue University.",
        (Download("dc.tif", None, archive=_DC_ZIP), ""),
    ),
    "qingyun": Entry(
        "qingyun",
        (880, 1360, 176),
        "QUH-Qingyun: Fu et al. (2023), doi:10.1016/j.isprsjprs.2023.07.013; reported as CC BY 4.0.",
        _at(_QINGYUN, "QUH-Qingyun.mat", "Chengqu", None),
        _at(_QINGYUN, "QUH-Qingyun_GT.mat", "ChengquGT", None),
        _names("Trees, Concrete building, Car, Ironhide building, Plastic playground, Asphalt road"),
    ),
}
