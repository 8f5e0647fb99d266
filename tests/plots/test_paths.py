from matplotlib.colors import same_color

from formulacv import glmnet, load_data


def test_each_name_is_joined_to_its_path_in_a_style_of_its_own():
    ax = glmnet("Salary ~ .", load_data("Hitters").dropna()).plot()
    paths = {line.get_label(): line for line in ax.lines}
    styles = set()
    for name in ax.texts:
        path, leader = paths[name.get_text()], name.arrow_patch
        assert name.xy == tuple(path.get_xydata()[-1])
        assert same_color(leader.get_edgecolor(), path.get_color())
        assert leader.get_linestyle() == path.get_linestyle()
        styles.add((path.get_color(), path.get_linestyle()))
    assert len(styles) == 12
