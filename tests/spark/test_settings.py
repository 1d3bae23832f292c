"""Reading a setting that is set, left at its default, undefined, or hidden by the platform."""

import pytest

from spark_clustereval.inputs.sharing import suits_a_plan
from spark_clustereval.spark.settings import setting
from tests.support.sessions import hide_settings_as_serverless_does

pytestmark = [pytest.mark.runtime, pytest.mark.smoke]


def test_a_setting_has_its_value_or_sparks_default_or_none(spark):
    assert setting(spark, "spark.sql.shuffle.partitions") == "2"
    assert int(setting(spark, "spark.sql.session.localRelationCacheThreshold")) > 0
    assert setting(spark, "spark.wap.branch") is None


def test_a_hidden_setting_has_no_value(spark, runtime, monkeypatch):
    assert suits_a_plan(spark, 2**30)
    hide_settings_as_serverless_does(monkeypatch, type(spark.conf), known=())
    assert setting(spark, "spark.sql.shuffle.partitions") is None
    assert suits_a_plan(spark, 2**30) == (runtime != "connect")


def test_a_lost_connection_is_not_taken_for_a_hidden_setting(spark, monkeypatch):
    def lost(*_):
        raise ConnectionError

    monkeypatch.setattr(type(spark.conf), "get", lost)
    with pytest.raises(ConnectionError):
        setting(spark, "spark.wap.branch")
