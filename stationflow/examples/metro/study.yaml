# The base plan against one escalator out of service, against gates that stand open, and against one train alone.
# Two full trains are more than this station can clear in time: its 20 gates alone take over five minutes to pass them,
# and so do the ways up from the platform. Only `one_train` meets the criteria.
# With an escalator out the walkers finish later, but the station can empty sooner: wheelchair users are the last out
# of the base plan, and they then meet a shorter queue at the west gates.
format: 1
name: metro
scenario: scenario.yaml
seeds: 3
variants:
  base: {}
  escalator_out:
    facility.escalators.west_escalator_1.closed: true
  gates_open:
    facility.gates.*.service_s: 0
  one_train:
    people.north_train.count: 0
criteria:  # the usual limits for a platform and for a whole station
  - {measure: clearance_s, of: platform, at_most: 4 min}
  - {measure: evacuation_time_s, at_most: 6 min}
