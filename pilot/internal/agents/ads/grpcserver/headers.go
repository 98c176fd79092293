package grpcserver

import (
	"bytes"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	contentType = "application/grpc"
	// maxStatusBytes keeps a status within 4 KiB, also if every byte of it is escaped. By default
	// nginx answers 502 in place of longer headers.
	maxStatusBytes = 1 << 10
)

// vet returns an error, and the HTTP status to send it with, unless a request is one of gRPC.
func vet(request *http2.MetaHeadersFrame) (httpStatus int, err error) {
	switch types := valuesOf(request, "content-type"); {
	case request.Truncated:
		return http.StatusRequestHeaderFieldsTooLarge, status.Error(codes.ResourceExhausted, "the headers are too long")
	case len(types) == 0 || !strings.HasPrefix(types[0], contentType):
		return http.StatusUnsupportedMediaType, status.Error(codes.InvalidArgument, "this port serves only gRPC")
	case request.PseudoValue("method") != http.MethodPost:
		return http.StatusMethodNotAllowed, status.Error(codes.Internal, "the method of a gRPC request is POST")
	default:
		return http.StatusOK, nil
	}
}

func valuesOf(request *http2.MetaHeadersFrame, name string) (values []string) {
	for _, field := range request.RegularFields() {
		if field.Name == name {
			values = append(values, field.Value)
		}
	}
	return values
}

// opening returns the headers that begin a response.
func opening(httpStatus int) []hpack.HeaderField {
	return []hpack.HeaderField{{Name: ":status", Value: strconv.Itoa(httpStatus)}, {Name: "content-type", Value: contentType}}
}

// closing returns the headers that end a response with the status of err.
func closing(err error) []hpack.HeaderField {
	result, ok := status.FromError(err)
	if !ok {
		result = status.FromContextError(err)
	}
	message := result.Message()
	message = strings.ToValidUTF8(message[:min(len(message), maxStatusBytes)], "?")
	return []hpack.HeaderField{{Name: "grpc-status", Value: strconv.Itoa(int(result.Code()))}, {Name: "grpc-message", Value: url.PathEscape(message)}}
}

// writeEndLocked ends a response, and tells a peer that has not sent its last to stop. It needs conn.writing.
func (c *conn) writeEndLocked(id uint32, fields []hpack.HeaderField, complete bool) error {
	if err := c.writeHeadersLocked(id, fields, true); err != nil || complete {
		return err
	}
	return c.frames.WriteRSTStream(id, http2.ErrCodeNo)
}

// writeHeadersLocked needs conn.writing.
func (c *conn) writeHeadersLocked(id uint32, fields []hpack.HeaderField, last bool) error {
	// Without a table each block stands alone, so no encoder has to be kept.
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encoder.SetMaxDynamicTableSize(0)
	for _, field := range fields {
		_ = encoder.WriteField(field) // A Buffer cannot fail.
	}
	return c.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: last})
}
