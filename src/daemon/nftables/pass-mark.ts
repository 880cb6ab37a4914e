/** A bit that kube-proxy and the CNI plug-ins leave free. One rule in another firewall accepts what has it. */
export const PASS_MARK = 0x10;
