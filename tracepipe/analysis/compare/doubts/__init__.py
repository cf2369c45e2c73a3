"""Why a verdict is withheld. Each module holds one principle, and yields problems of severity `error` where it fails.

`unlike`: both sides must measure the same thing.
`missing`: time that a side lacks must not decide.
`unmatched`: steps without a counterpart must not be able to change the answer.
`readings`: where the unit is a guess, every reading must give the same verdict.
"""
