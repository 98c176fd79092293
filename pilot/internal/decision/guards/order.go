package guards

// order has the target fail once more after the surveys have shown that others pass. Without
// that, a network that has just come back would make its own outage look like the target's.
func order(s *Subject) Ruling {
	if !s.earlier.surveyed {
		return Ruling{}
	}
	memory := s.Memory
	if memory.clearedAt.Before(s.since(s.earlier.ByPeers)) {
		memory = Memory{}
	}
	if s.earlier.Action == Allow && (memory.clearedAt.IsZero() || memory.byPeers != s.earlier.ByPeers) {
		memory = Memory{clearedAt: s.Now, byPeers: s.earlier.ByPeers}
	}
	ruling := Ruling{Memory: Memory{clearedAt: memory.clearedAt, byPeers: memory.byPeers}}
	if s.earlier.Action == Allow && s.Evidence.Failure.Began.Before(memory.clearedAt) {
		ruling.Action, ruling.Needs.Attempt = Wait, s.hasVerdict()
		ruling.Hold = massFailure("other targets pass again, and this one gets time to do the same")
	}
	return ruling
}
