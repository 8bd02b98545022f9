/* The messages that carry SASL. See schema.h. */
// clang-format off

/* SaslHandshake */

MESSAGE(sasl_handshake_request)
    FIELD(STRING, mechanism, ALL)
END(sasl_handshake_request)

MESSAGE(sasl_handshake_response)
    FIELD(INT16, error, ALL)
    STRINGS(mechanisms, ALL)
END(sasl_handshake_response)

/* SaslAuthenticate */

MESSAGE(sasl_authenticate_request)
    FIELD(BYTES, token, ALL)
END(sasl_authenticate_request)

MESSAGE(sasl_authenticate_response)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
    FIELD(BYTES, token, ALL)
    FIELD(INT64, session_lifetime_ms, FROM(1))
END(sasl_authenticate_response)
