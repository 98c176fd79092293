package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	// httpReadTimeout covers a whole request, its body included.
	httpReadTimeout     = 10 * time.Second
	httpIdleTimeout     = 2 * time.Minute
	httpShutdownTimeout = time.Second
)

// serveHTTP adds a stage that serves handler, unless address is empty.
func (s *Server) serveHTTP(name, address string, handler http.Handler) {
	if address == "" {
		return
	}
	s.run(name, func(ctx context.Context) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return err
		}
		s.log.Info("listening", "for", name, "address", listener.Addr().String())
		return serveUntilDone(ctx, listener, handler, s.log)
	})
}

func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:     handler,
		ReadTimeout: httpReadTimeout,
		IdleTimeout: httpIdleTimeout,
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		// Requests that stream end with the Server.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpShutdownTimeout)
	defer cancel()
	var err error
	if server.Shutdown(grace) != nil {
		err = server.Close()
	}
	<-served
	return err
}
