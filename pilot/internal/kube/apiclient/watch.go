package apiclient

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
)

// Receive hands each event of a watch to handle, until that is done or fails, and then stops the watch.
// A watch that the server closes ends with nil, and one that ctx ends with its cause.
func Receive(ctx context.Context, events watch.Interface, handle func(watch.Event) (done bool, err error)) error {
	_, err := watchtools.UntilWithoutRetry(ctx, events, func(event watch.Event) (bool, error) {
		if event.Type == watch.Error {
			return false, apierrors.FromObject(event.Object)
		}
		return handle(event)
	})
	if ctx.Err() != nil || errors.Is(err, watchtools.ErrWatchClosed) {
		return context.Cause(ctx)
	}
	return err
}
