from rewrite_halide.check import Verdict, check_files


def test_no_built_in_rule_is_disproved_and_nearly_all_are_proved():
    reports = check_files(warnings=False)
    unproved = [report for report in reports if report.verdict is not Verdict.PROVED]
    details = "\n".join(map(str, unproved))
    assert not any(report.verdict is Verdict.DISPROVED for report in unproved), details
    assert len(unproved) <= 0.05 * len(reports), details
