import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.*;
import org.apache.ws.security.*;
import org.apache.ws.security.components.crypto.Merlin;
import org.apache.ws.security.message.*;
import org.apache.ws.security.util.WSSecurityUtil;
import org.w3c.dom.Document;
import org.w3c.dom.Element;

/** Signs requests and verifies replies with WSS4J. */
class Security {
    /** The ways to name the certificate. A real client picks one; this one takes them in turn. */
    enum KeyReference {
        ISSUER_SERIAL(WSConstants.ISSUER_SERIAL),
        SKI(WSConstants.SKI_KEY_IDENTIFIER),
        THUMBPRINT(WSConstants.THUMBPRINT_IDENTIFIER),
        CERTIFICATE(WSConstants.X509_KEY_IDENTIFIER),
        TOKEN(WSConstants.BST_DIRECT_REFERENCE),
        PKI_PATH(WSConstants.BST_DIRECT_REFERENCE);

        final int type;

        KeyReference(int type) {
            this.type = type;
        }
    }

    static final String ALIAS = "user", STORE_PASSWORD = "in memory";

    final Merlin own = new Merlin(), site = new Merlin();
    final String algorithm;
    int requests;

    Security(String algorithm) throws Exception {
        this.algorithm = algorithm;
        var pem = Files.readString(Path.of("key.pem")).replaceAll("-----.*-----", "");
        var key = KeyFactory.getInstance("RSA")
            .generatePrivate(new PKCS8EncodedKeySpec(Base64.getMimeDecoder().decode(pem)));
        own.setKeyStore(emptyStore());
        own.getKeyStore().setKeyEntry(ALIAS, key, STORE_PASSWORD.toCharArray(), certificates("certificate.pem"));
        site.setTrustStore(emptyStore());
        for (var certificate : certificates("site.pem")) {
            site.getTrustStore().setCertificateEntry("site" + site.getTrustStore().size(), certificate);
        }
    }

    void sign(Document request) throws Exception {
        var reference = KeyReference.values()[requests++ % KeyReference.values().length];
        var header = new WSSecHeader();
        header.insertSecurityHeader(request);
        new WSSecTimestamp().build(request, header);
        var signature = new WSSecSignature();
        signature.setUserInfo(ALIAS, STORE_PASSWORD);
        signature.setKeyIdentifierType(reference.type);
        signature.setUseSingleCertificate(reference != KeyReference.PKI_PATH);
        // By default WSS4J uses SHA-1, and signs only the Body.
        signature.setSignatureAlgorithm(algorithm);
        signature.setDigestAlgo("http://www.w3.org/2001/04/xmlenc#sha256");
        signature.setParts(List.of(
            new WSEncryptionPart("Body", Client.SOAP, ""),
            new WSEncryptionPart("Timestamp", WSConstants.WSU_NS, ""),
            new WSEncryptionPart("To", Client.WSA, ""),
            new WSEncryptionPart("Action", Client.WSA, ""),
            new WSEncryptionPart("MessageID", Client.WSA, "")));
        signature.build(request, own, header);
    }

    /** Throws unless the site signed these elements of the reply, and a fresh timestamp. */
    void verify(Document reply, Element... elements) throws Exception {
        var results = new WSSecurityEngine().processSecurityHeader(reply, null, null, site);
        if (results == null) {
            throw new IllegalStateException("Not signed: " + reply.getDocumentElement().getTextContent());
        }
        var signature = WSSecurityUtil.fetchActionResult(results, WSConstants.SIGN);
        var timestamp = (org.apache.ws.security.message.token.Timestamp)
            WSSecurityUtil.fetchActionResult(results, WSConstants.TS).get(WSSecurityEngineResult.TAG_TIMESTAMP);
        var signed = new HashSet<Element>();
        for (var reference : (List<?>) signature.get(WSSecurityEngineResult.TAG_DATA_REF_URIS)) {
            signed.add(((WSDataRef) reference).getProtectedElement());
        }
        if (!signed.contains(timestamp.getElement()) || !signed.containsAll(List.of(elements))) {
            throw new IllegalStateException("The reply's signature covers too little.");
        }
    }

    static KeyStore emptyStore() throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        return store;
    }

    static Certificate[] certificates(String file) throws Exception {
        try (var input = Files.newInputStream(Path.of(file))) {
            return CertificateFactory.getInstance("X.509").generateCertificates(input).toArray(Certificate[]::new);
        }
    }
}
