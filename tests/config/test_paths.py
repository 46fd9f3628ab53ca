from pathlib import Path

from easyinput.config import load_config, split_paths


def test_paths_split_on_commas_in_strings_and_lists():
    assert split_paths("a.csv, b/*.csv,") == ["a.csv", "b/*.csv"]
    assert split_paths(["a,b", Path("c")]) == ["a", "b", "c"]


def test_an_existing_name_may_hold_a_comma(write):
    assert split_paths(write(name="March, final.csv")) == ["March, final.csv"]


def test_the_working_directory_comes_before_the_folder_of_the_config(write, tmp_path):
    for name in ("both.csv", "conf/both.csv", "conf/part-1.csv", "conf/cities.txt", "conf/items.tsv"):
        write(name=name)
    config = load_config(
        write(
            "train_input_path: 'both.csv,part-*.csv,none.csv,s3://bucket/both.csv'"
            "feature_configs { input_names: 'city' vocab_file: 'cities.txt' }"
            "data_config { negative_sampler { num_sample: 1 item_id_field: 'city' input_path: 'items.tsv' } }"
            "export_config { asset_files: 'cities.txt' }",
            "conf/shop.config",
        )
    )
    folder = tmp_path / "conf"
    assert config.train_input_path == f"both.csv,{folder}/part-*.csv,none.csv,s3://bucket/both.csv"
    assert config.feature_configs[0].vocab_file == f"{folder}/cities.txt"
    assert config.data_config.negative_sampler.input_path == f"{folder}/items.tsv"
    assert config.export_config.asset_files == [f"{folder}/cities.txt"]
    assert not config.HasField("eval_input_path")
