package meshcert

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// AccountPrefix begins the user name of a service account, which goes on with NAMESPACE:NAME.
const AccountPrefix = "system:serviceaccount:"

// Claims are what a token says of itself. They prove nothing until the API server has
// vouched for its signature.
type Claims struct {
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expiry  int64  `json:"exp"`
}

// ClaimsOf returns none for a token that is not a JWT.
func ClaimsOf(token string) (c Claims) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return Claims{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &c) != nil {
		return Claims{}
	}
	return c
}
