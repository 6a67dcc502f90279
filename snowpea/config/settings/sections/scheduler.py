from snowpea.config.settings.sections import Count, Seconds, SecondsOrZero, Section


class SchedulerSettings(Section):
    enabled: bool = True
    catch_up_sec: SecondsOrZero = 3600
    timeout_sec: Seconds = 3600
    max_concurrent: Count = 32
    runs_kept: Count = 200
