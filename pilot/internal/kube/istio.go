package kube

import (
	"log/slog"
	"net/http"
	"reflect"
	"time"

	"golang.org/x/time/rate"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"istio.io/client-go/pkg/clientset/versioned/scheme"
	networking "istio.io/client-go/pkg/clientset/versioned/typed/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/api/salvage"
)

// maxLogged is the most lost values that one log line names.
const maxLogged = 5

// newIstioClient returns Istio's typed client, but one that no single object can stop
// from listing or watching the rest.
func newIstioClient(config *rest.Config, client *http.Client, log *slog.Logger) (networking.NetworkingV1Interface, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = new(istiov1.SchemeGroupVersion), "/apis"
	config.NegotiatedSerializer = &salvager{scheme.Codecs.WithoutConversion(), log, rate.Sometimes{Interval: time.Minute}}
	salvaging, err := rest.RESTClientForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	return networking.New(salvaging), nil
}

type salvager struct {
	runtime.NegotiatedSerializer
	log      *slog.Logger
	warnings rate.Sometimes
}

func (s *salvager) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return salvagingDecoder{s, s.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type salvagingDecoder struct {
	*salvager
	strict runtime.Decoder
}

func (d salvagingDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := d.strict.Decode(data, defaults, into)
	if err == nil || kind == nil || !scheme.Scheme.Recognizes(*kind) {
		return object, kind, err
	}
	data, lost := salvage.Trim(data, func(part []byte) bool {
		_, _, err := d.strict.Decode(part, kind, nil)
		return err == nil
	})
	if len(lost) == 0 {
		return object, kind, err
	}
	d.warnings.Do(func() {
		d.log.Warn("values that cannot be read count as unset", "kind", kind.Kind, "count", len(lost), "first", lost[:min(len(lost), maxLogged)])
	})
	if into != nil {
		reflect.ValueOf(into).Elem().SetZero() // The first try has filled a part of it.
	}
	return d.strict.Decode(data, defaults, into)
}
