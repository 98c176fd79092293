package guards

import (
	"fmt"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// freshOpinion is how long before the latest attempt's end an opinion may have ended.
	freshOpinion = 5 * time.Second
	// missesToAgree is how many failures at peers end a dispute.
	missesToAgree = 3
)

// secondOpinion has peers try a target before silence or a refusal takes it out, and holds
// it for as long as one of them reaches it. When it was peers who found that other targets
// pass, this replica's own failure says nothing, and theirs is needed whatever its kind.
func secondOpinion(s *Subject) Ruling {
	failure, opinions, latest := s.Evidence.Failure, s.Opinions, s.Opinions.Latest
	byPeers, disputed := s.earlier.ByPeers, opinions.ReachedBy != ""
	if !s.peersCanTry() || failure.Kind != api.Silent && failure.Kind != api.Refused && !byPeers && !disputed {
		return Ruling{}
	}
	wait := Ruling{Action: Wait, Hold: massFailure("waiting for other replicas to try this target"), Needs: Needs{Opinion: true}}
	// A hold is looked at again once for each attempt.
	again := Needs{Opinion: latest.Ended.Before(failure.Began)}
	switch {
	case latest.ReachedBy != "", disputed && !opinions.Missed():
		message := fmt.Sprintf("it passed for replica %s, but fails for replica %s: %s", opinions.ReachedBy, s.Replica, s.Evidence.Verdict.Message)
		return Ruling{Action: Hold, Hold: api.Hold{Reason: health.Disputed, Message: api.Clean(message)}, Needs: again}
	case latest.Ended.IsZero(), failure.Ended.Sub(latest.Ended) > freshOpinion, disputed && opinions.Misses < missesToAgree:
		return wait
	case (byPeers || disputed) && latest.Asked.Before(s.earlier.Memory.clearedAt):
		return wait
	case byPeers && latest.Abstained:
		return Ruling{Action: Hold, Hold: massFailure("this replica reaches no other target either, and its peers have not tried this one"), Needs: again}
	default:
		return Ruling{}
	}
}
